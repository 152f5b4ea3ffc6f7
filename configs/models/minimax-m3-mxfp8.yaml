# Figures from the published config of MiniMaxAI/MiniMax-M3-MXFP8.
hub_ids: [MiniMaxAI/MiniMax-M3-MXFP8]
weights_bytes: 443649392128
parameters: 427040132864

model_type: minimax_m3_vl
architectures: [MiniMaxM3SparseForConditionalGeneration]
text_config: {dtype: bfloat16, hidden_size: 6144, intermediate_size: 3072, num_hidden_layers: 60, num_attention_heads: 64,
    num_key_value_heads: 4, head_dim: 128, vocab_size: 200064, max_position_embeddings: 1048576, partial_rotary_factor: 0.5,
    dense_intermediate_size: 12288, shared_intermediate_size: 3072, num_local_experts: 128, num_experts_per_tok: 4,
    moe_layer_freq: [0, 0, 0, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1,
      1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1,
      1], num_mtp_modules: 1, sparse_attention_config: {sparse_index_dim: 128, sparse_num_index_heads: 4,
      sparse_attention_freq: [0, 0, 0, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1,
        1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1,
        1, 1, 1, 1]}}
vision_config: {hidden_size: 1280, num_hidden_layers: 32, intermediate_size: 5120, model_type: clip_vision_model}
quantization_config: {quant_method: mxfp8, weight_block_size: [1, 32], bits_by_kind: {attention: 8.25,
      mlp: 8.25, experts: 8.25, shared: 8.25}}
