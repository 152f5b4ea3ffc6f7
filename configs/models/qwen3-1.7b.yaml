# Figures from the published config of Qwen/Qwen3-1.7B.
hub_ids: [Qwen/Qwen3-1.7B]
weights_bytes: 3441149952
parameters: 1720574976

model_type: qwen3
architectures: [Qwen3ForCausalLM]
head_dim: 128
hidden_size: 2048
intermediate_size: 6144
max_position_embeddings: 40960
num_attention_heads: 16
num_hidden_layers: 28
num_key_value_heads: 8
rope_theta: 1000000
tie_word_embeddings: true
torch_dtype: bfloat16
vocab_size: 151936
