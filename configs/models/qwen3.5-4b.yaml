# Figures from the published config of Qwen/Qwen3.5-4B.
hub_ids: [Qwen/Qwen3.5-4B]
weights_bytes: 9078531072
parameters: 4539265536

model_type: qwen3_5
architectures: [Qwen3_5ForConditionalGeneration]
text_config: {dtype: bfloat16, head_dim: 256, hidden_size: 2560, intermediate_size: 9216, linear_conv_kernel_dim: 4,
    linear_key_head_dim: 128, linear_num_key_heads: 16, linear_num_value_heads: 32, linear_value_head_dim: 128,
    max_position_embeddings: 262144, model_type: qwen3_5_text, mtp_num_hidden_layers: 1, num_attention_heads: 16,
    num_hidden_layers: 32, num_key_value_heads: 4, vocab_size: 248320, mamba_ssm_dtype: float32, rope_parameters: {
      mrope_section: [11, 11, 10], rope_type: default, partial_rotary_factor: 0.25}}
tie_word_embeddings: true
vision_config: {depth: 24, hidden_size: 1024, intermediate_size: 4096, model_type: qwen3_5, spatial_merge_size: 2}
