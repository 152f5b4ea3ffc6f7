# Figures from the published config of Qwen/Qwen2-VL-2B-Instruct.
hub_ids: [Qwen/Qwen2-VL-2B-Instruct]
weights_bytes: 4417971200
parameters: 2208985600

model_type: qwen2_vl
architectures: [Qwen2VLForConditionalGeneration]
hidden_size: 1536
intermediate_size: 8960
max_position_embeddings: 32768
num_attention_heads: 12
num_hidden_layers: 28
num_key_value_heads: 2
rope_scaling: {type: mrope, mrope_section: [16, 24, 24]}
sliding_window: 32768
tie_word_embeddings: true
torch_dtype: bfloat16
vision_config: {depth: 32, embed_dim: 1280, mlp_ratio: 4, hidden_size: 1536, spatial_merge_size: 2}
vocab_size: 151936
