# Figures from the published config of Qwen/Qwen3-14B.
hub_ids: [Qwen/Qwen3-14B]
weights_bytes: 29536614400
parameters: 14768307200

model_type: qwen3
architectures: [Qwen3ForCausalLM]
head_dim: 128
hidden_size: 5120
intermediate_size: 17408
max_position_embeddings: 40960
num_attention_heads: 40
num_hidden_layers: 40
num_key_value_heads: 8
rope_theta: 1000000
torch_dtype: bfloat16
vocab_size: 151936
