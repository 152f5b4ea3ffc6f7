# Figures from the published config of Qwen/Qwen3-32B.
hub_ids: [Qwen/Qwen3-32B]
weights_bytes: 65524246528
parameters: 32762123264

model_type: qwen3
architectures: [Qwen3ForCausalLM]
head_dim: 128
hidden_size: 5120
intermediate_size: 25600
max_position_embeddings: 40960
num_attention_heads: 64
num_hidden_layers: 64
num_key_value_heads: 8
rope_theta: 1000000
torch_dtype: bfloat16
vocab_size: 151936
