# Figures from the published config of Qwen/Qwen2.5-VL-7B-Instruct.
hub_ids: [Qwen/Qwen2.5-VL-7B-Instruct]
weights_bytes: 16584333312
parameters: 8292166656

model_type: qwen2_5_vl
architectures: [Qwen2_5_VLForConditionalGeneration]
hidden_size: 3584
intermediate_size: 18944
max_position_embeddings: 128000
num_attention_heads: 28
num_hidden_layers: 28
num_key_value_heads: 4
rope_scaling: {type: mrope, mrope_section: [16, 24, 24]}
sliding_window: 32768
torch_dtype: bfloat16
vision_config: {depth: 32, hidden_size: 1280, intermediate_size: 3420, spatial_merge_size: 2}
vocab_size: 152064
