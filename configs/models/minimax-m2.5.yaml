# Figures from the published config of MiniMaxAI/MiniMax-M2.5.
hub_ids: [MiniMaxAI/MiniMax-M2.5]
weights_bytes: 229968529408
parameters: 228689748992

model_type: minimax_m2
num_hidden_layers: 62
hidden_size: 3072
num_attention_heads: 48
num_key_value_heads: 8
head_dim: 128
intermediate_size: 1536
vocab_size: 200064
num_experts_per_tok: 8
num_local_experts: 256
max_position_embeddings: 196608
tie_word_embeddings: false
quantization_config: {quant_method: fp8}
