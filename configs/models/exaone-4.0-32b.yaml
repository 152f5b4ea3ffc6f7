# Figures from the published config of LGAI-EXAONE/EXAONE-4.0-32B.
hub_ids: [LGAI-EXAONE/EXAONE-4.0-32B]
weights_bytes: 64006432768
parameters: 32003216384

model_type: exaone4
architectures: [Exaone4ForCausalLM]
head_dim: 128
hidden_size: 5120
intermediate_size: 27392
max_position_embeddings: 131072
num_attention_heads: 40
num_hidden_layers: 64
num_key_value_heads: 8
sliding_window: 4096
torch_dtype: bfloat16
vocab_size: 102400
