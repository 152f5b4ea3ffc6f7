# Figures from the published config of microsoft/phi-4.
hub_ids: [microsoft/phi-4]
weights_bytes: 29319014400
parameters: 14659507200

model_type: phi3
architectures: [Phi3ForCausalLM]
hidden_size: 5120
intermediate_size: 17920
max_position_embeddings: 16384
num_attention_heads: 40
num_hidden_layers: 40
num_key_value_heads: 10
rope_theta: 250000
torch_dtype: bfloat16
vocab_size: 100352
