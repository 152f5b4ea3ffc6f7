# Figures from the published config of Qwen/Qwen3.5-35B-A3B-FP8.
hub_ids: [Qwen/Qwen3.5-35B-A3B-FP8]
weights_bytes: 36597017312
parameters: 35107181936

model_type: qwen3_5_moe
architectures: [Qwen3_5MoeForConditionalGeneration]
text_config: {dtype: bfloat16, head_dim: 256, hidden_size: 2048, linear_conv_kernel_dim: 4, linear_key_head_dim: 128,
    linear_num_key_heads: 16, linear_num_value_heads: 32, linear_value_head_dim: 128, max_position_embeddings: 262144,
    model_type: qwen3_5_moe_text, moe_intermediate_size: 512, mtp_num_hidden_layers: 1, num_attention_heads: 16,
    num_experts: 256, num_experts_per_tok: 8, num_hidden_layers: 40, num_key_value_heads: 2, shared_expert_intermediate_size: 512,
    vocab_size: 248320, mamba_ssm_dtype: float32, rope_parameters: {mrope_section: [11, 11, 10], rope_type: default,
      partial_rotary_factor: 0.25}}
vision_config: {depth: 27, hidden_size: 1152, intermediate_size: 4304, model_type: qwen3_5_moe, spatial_merge_size: 2}
quantization_config: {quant_method: fp8, weight_block_size: [128, 128], bits_by_kind: {mixer: 8, experts: 8,
      shared: 8, attention: 8}}
