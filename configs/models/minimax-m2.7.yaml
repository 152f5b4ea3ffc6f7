# Figures from the published config of MiniMaxAI/MiniMax-M2.7.
hub_ids: [MiniMaxAI/MiniMax-M2.7]
weights_bytes: 229968529408
parameters: 228689748992

model_type: minimax_m2
architectures: [MiniMaxM2ForCausalLM]
dtype: bfloat16
head_dim: 128
hidden_size: 3072
intermediate_size: 1536
max_position_embeddings: 204800
num_attention_heads: 48
num_experts_per_tok: 8
num_hidden_layers: 62
num_key_value_heads: 8
num_local_experts: 256
num_mtp_modules: 3
rope_theta: 5000000
vocab_size: 200064
quantization_config: {quant_method: fp8, weight_block_size: [128, 128], bits_by_kind: {attention: 8,
      experts: 8}}
