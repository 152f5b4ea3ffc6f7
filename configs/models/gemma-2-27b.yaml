# Figures from the published config of google/gemma-2-27b-it.
hub_ids: [google/gemma-2-27b-it, google/gemma-2-27b]
weights_bytes: 54454256640
parameters: 27227128320

model_type: gemma2
architectures: [Gemma2ForCausalLM]
head_dim: 128
hidden_size: 4608
intermediate_size: 36864
max_position_embeddings: 8192
num_attention_heads: 32
num_hidden_layers: 46
num_key_value_heads: 16
rope_theta: 10000.0
sliding_window: 4096
sliding_window_size: 4096
torch_dtype: bfloat16
vocab_size: 256000
