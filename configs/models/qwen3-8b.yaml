# Figures from the published config of Qwen/Qwen3-8B.
hub_ids: [Qwen/Qwen3-8B]
weights_bytes: 16381470720
parameters: 8190735360

model_type: qwen3
architectures: [Qwen3ForCausalLM]
head_dim: 128
hidden_size: 4096
intermediate_size: 12288
max_position_embeddings: 40960
num_attention_heads: 32
num_hidden_layers: 36
num_key_value_heads: 8
rope_theta: 1000000
torch_dtype: bfloat16
vocab_size: 151936
