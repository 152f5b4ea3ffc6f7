# Figures from the published config of microsoft/Phi-3.5-mini-instruct.
hub_ids: [microsoft/Phi-3.5-mini-instruct]
weights_bytes: 7642159104
parameters: 3821079552

model_type: phi3
architectures: [Phi3ForCausalLM]
hidden_size: 3072
intermediate_size: 8192
max_position_embeddings: 131072
num_attention_heads: 32
num_hidden_layers: 32
num_key_value_heads: 32
sliding_window: 262144
torch_dtype: bfloat16
vocab_size: 32064
