# Figures from the published config of Qwen/Qwen3.5-27B-FP8.
hub_ids: [Qwen/Qwen3.5-27B-FP8]
weights_bytes: 30386493920
parameters: 27356728560

model_type: qwen3_5
architectures: [Qwen3_5ForConditionalGeneration]
text_config: {dtype: bfloat16, head_dim: 256, hidden_size: 5120, intermediate_size: 17408, linear_conv_kernel_dim: 4,
    linear_key_head_dim: 128, linear_num_key_heads: 16, linear_num_value_heads: 48, linear_value_head_dim: 128,
    max_position_embeddings: 262144, model_type: qwen3_5_text, mtp_num_hidden_layers: 1, num_attention_heads: 24,
    num_hidden_layers: 64, num_key_value_heads: 4, vocab_size: 248320, mamba_ssm_dtype: float32, rope_parameters: {
      mrope_section: [11, 11, 10], rope_type: default, partial_rotary_factor: 0.25}}
vision_config: {depth: 27, hidden_size: 1152, intermediate_size: 4304, model_type: qwen3_5, spatial_merge_size: 2}
quantization_config: {quant_method: fp8, weight_block_size: [128, 128], bits_by_kind: {mixer: 8, mlp: 8,
      attention: 8}}
