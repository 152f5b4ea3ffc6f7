# Figures from the published config of Qwen/Qwen3-235B-A22B-FP8.
hub_ids: [Qwen/Qwen3-235B-A22B-FP8]
weights_bytes: 236388375552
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
quantization_config: {quant_method: fp8, weight_block_size: [128, 128], bits_by_kind: {attention: 8,
      experts: 8}}
