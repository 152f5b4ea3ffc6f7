# Figures from the published config of TinyLlama/TinyLlama-1.1B-Chat-v1.0.
hub_ids: [TinyLlama/TinyLlama-1.1B-Chat-v1.0]
weights_bytes: 2200096768
parameters: 1100048384

model_type: llama
architectures: [LlamaForCausalLM]
hidden_size: 2048
intermediate_size: 5632
max_position_embeddings: 2048
num_attention_heads: 32
num_hidden_layers: 22
num_key_value_heads: 4
rope_theta: 10000.0
torch_dtype: bfloat16
vocab_size: 32000
