# Figures from the published config of Qwen/Qwen3-VL-32B-Instruct.
hub_ids: [Qwen/Qwen3-VL-32B-Instruct, Qwen/Qwen3-VL-32B-Thinking]
weights_bytes: 66714780128
parameters: 33357390064

model_type: qwen3_vl
architectures: [Qwen3VLForConditionalGeneration]
text_config: {dtype: bfloat16, head_dim: 128, hidden_size: 5120, intermediate_size: 25600, max_position_embeddings: 262144,
    model_type: qwen3_vl_text, num_attention_heads: 64, num_hidden_layers: 64, num_key_value_heads: 8,
    rope_scaling: {mrope_section: [24, 20, 20], rope_type: default}, vocab_size: 151936}
vision_config: {depth: 27, hidden_size: 1152, intermediate_size: 4304, model_type: qwen3_vl, spatial_merge_size: 2}
