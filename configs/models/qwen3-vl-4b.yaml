# Figures from the published config of Qwen/Qwen3-VL-4B-Instruct.
hub_ids: [Qwen/Qwen3-VL-4B-Instruct]
weights_bytes: 8875631616
parameters: 4437815808

model_type: qwen3_vl
architectures: [Qwen3VLForConditionalGeneration]
text_config: {dtype: bfloat16, head_dim: 128, hidden_size: 2560, intermediate_size: 9728, max_position_embeddings: 262144,
    model_type: qwen3_vl_text, num_attention_heads: 32, num_hidden_layers: 36, num_key_value_heads: 8,
    vocab_size: 151936}
tie_word_embeddings: true
vision_config: {depth: 24, hidden_size: 1024, intermediate_size: 4096, model_type: qwen3_vl, spatial_merge_size: 2}
