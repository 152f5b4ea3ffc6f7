# Figures from the published config of Qwen/Qwen3-VL-235B-A22B-Instruct.
hub_ids: [Qwen/Qwen3-VL-235B-A22B-Instruct]
weights_bytes: 471340045792
parameters: 235670022896

model_type: qwen3_vl_moe
architectures: [Qwen3VLMoeForConditionalGeneration]
text_config: {decoder_sparse_step: 1, dtype: bfloat16, head_dim: 128, hidden_size: 4096, max_position_embeddings: 262144,
    model_type: qwen3_vl_moe_text, moe_intermediate_size: 1536, num_attention_heads: 64, num_experts: 128,
    num_experts_per_tok: 8, num_hidden_layers: 94, num_key_value_heads: 4, vocab_size: 151936}
vision_config: {depth: 27, hidden_size: 1152, intermediate_size: 4304, model_type: qwen3_vl_moe, spatial_merge_size: 2}
