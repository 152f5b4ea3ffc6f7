# Figures from the published config of Qwen/Qwen3-0.6B.
hub_ids: [Qwen/Qwen3-0.6B]
weights_bytes: 1192099840
parameters: 596049920

model_type: qwen3
architectures: [Qwen3ForCausalLM]
head_dim: 128
hidden_size: 1024
intermediate_size: 3072
max_position_embeddings: 40960
num_attention_heads: 16
num_hidden_layers: 28
num_key_value_heads: 8
rope_theta: 1000000
tie_word_embeddings: true
torch_dtype: bfloat16
vocab_size: 151936
