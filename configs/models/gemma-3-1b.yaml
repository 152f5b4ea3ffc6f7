# Figures from the published config of google/gemma-3-1b-it.
hub_ids: [google/gemma-3-1b-it]
weights_bytes: 1999771904
parameters: 999885952

model_type: gemma3_text
architectures: [Gemma3ForCausalLM]
head_dim: 256
hidden_size: 1152
intermediate_size: 6912
max_position_embeddings: 32768
num_attention_heads: 4
num_hidden_layers: 26
num_key_value_heads: 1
rope_theta: 1000000
sliding_window: 512
sliding_window_pattern: 6
torch_dtype: bfloat16
vocab_size: 262144
