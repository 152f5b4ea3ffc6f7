# Figures from the published config of openbmb/MiniCPM3-4B.
hub_ids: [openbmb/MiniCPM3-4B]
weights_bytes: 8147751936
parameters: 4073875968

model_type: minicpm3
architectures: [MiniCPM3ForCausalLM]
hidden_size: 2560
intermediate_size: 6400
kv_lora_rank: 256
max_position_embeddings: 32768
num_attention_heads: 40
num_hidden_layers: 62
num_key_value_heads: 40
q_lora_rank: 768
qk_nope_head_dim: 64
qk_rope_head_dim: 32
torch_dtype: bfloat16
vocab_size: 73448
