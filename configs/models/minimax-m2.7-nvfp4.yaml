# Figures from the published config of nvidia/MiniMax-M2.7-NVFP4.
hub_ids: [nvidia/MiniMax-M2.7-NVFP4]
weights_bytes: 134401312768
parameters: 228689748992

model_type: minimax_m2
architectures: [MiniMaxM2ForCausalLM]
dtype: bfloat16
head_dim: 128
hidden_size: 3072
intermediate_size: 1536
max_position_embeddings: 196608
num_attention_heads: 48
num_experts_per_tok: 8
num_hidden_layers: 62
num_key_value_heads: 8
num_local_experts: 256
num_mtp_modules: 3
partial_rotary_factor: 0.5
vocab_size: 200064
quantization_config: {quant_method: modelopt, quant_algo: NVFP4, kv_cache_quant_algo: FP8, bits_by_kind: {
      experts: 4.5}, prediction_bits_by_kind: {attention: 4.5, experts: 4.5}}
