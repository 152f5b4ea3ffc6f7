# Figures from the published config of Qwen/Qwen3-VL-8B-Instruct.
hub_ids: [Qwen/Qwen3-VL-8B-Instruct]
weights_bytes: 17534247392
parameters: 8767123696

model_type: qwen3_vl
architectures: [Qwen3VLForConditionalGeneration]
text_config: {dtype: bfloat16, head_dim: 128, hidden_size: 4096, intermediate_size: 12288, max_position_embeddings: 262144,
    model_type: qwen3_vl_text, num_attention_heads: 32, num_hidden_layers: 36, num_key_value_heads: 8,
    vocab_size: 151936}
vision_config: {depth: 27, hidden_size: 1152, intermediate_size: 4304, model_type: qwen3_vl, spatial_merge_size: 2}
