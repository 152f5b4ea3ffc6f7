# Figures from the published config of Qwen/Qwen2-VL-7B-Instruct.
hub_ids: [Qwen/Qwen2-VL-7B-Instruct]
weights_bytes: 16582751232
parameters: 8291375616

model_type: qwen2_vl
architectures: [Qwen2VLForConditionalGeneration]
hidden_size: 3584
intermediate_size: 18944
max_position_embeddings: 32768
num_attention_heads: 28
num_hidden_layers: 28
num_key_value_heads: 4
rope_scaling: {type: mrope, mrope_section: [16, 24, 24]}
sliding_window: 32768
torch_dtype: bfloat16
vision_config: {depth: 32, embed_dim: 1280, mlp_ratio: 4, hidden_size: 3584, spatial_merge_size: 2}
vocab_size: 152064
