# Figures from the published config of Qwen/Qwen3-VL-2B-Instruct.
hub_ids: [Qwen/Qwen3-VL-2B-Instruct]
weights_bytes: 4255064064
parameters: 2127532032

model_type: qwen3_vl
architectures: [Qwen3VLForConditionalGeneration]
text_config: {dtype: bfloat16, head_dim: 128, hidden_size: 2048, intermediate_size: 6144, max_position_embeddings: 262144,
    model_type: qwen3_vl_text, num_attention_heads: 16, num_hidden_layers: 28, num_key_value_heads: 8,
    rope_scaling: {mrope_section: [24, 20, 20], rope_type: default}, vocab_size: 151936}
tie_word_embeddings: true
vision_config: {depth: 24, hidden_size: 1024, intermediate_size: 4096, model_type: qwen3_vl, spatial_merge_size: 2}
