# Figures from the published config of nvidia/Qwen3-235B-A22B-NVFP4.
hub_ids: [nvidia/Qwen3-235B-A22B-NVFP4]
weights_bytes: 134101359616
parameters: 235093634560

model_type: qwen3_moe
architectures: [Qwen3MoeForCausalLM]
decoder_sparse_step: 1
head_dim: 128
hidden_size: 4096
max_position_embeddings: 40960
moe_intermediate_size: 1536
num_attention_heads: 64
num_experts: 128
num_experts_per_tok: 8
num_hidden_layers: 94
num_key_value_heads: 4
rope_theta: 1000000.0
torch_dtype: bfloat16
vocab_size: 151936
quantization_config: {quant_method: modelopt, quant_algo: NVFP4, kv_cache_quant_algo: FP8, bits_by_kind: {
      attention: 4.5, experts: 4.5}}
