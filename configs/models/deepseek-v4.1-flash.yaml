# Figures from the published config of deepseek-ai/DeepSeek-V4.1-Flash, and the dtypes of its files.
hub_ids: [deepseek-ai/DeepSeek-V4.1-Flash]
weights_bytes: 502261926928
parameters: 748810576384

model_type: deepseek_v41
architectures: [DeepseekV41ForCausalLM]
dtype: bfloat16
text_config: {compress_ratios: [0, 0, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 1, 1, 1,
      1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 0, 0, 0], dspark_n_routed_experts: 128, engram_head_dim: 256,
    engram_max_ngram_size: 4, engram_n_heads: 8, engram_num_embeddings: [384006168, 384016682], hc_mult: 4,
    head_dim: 512, hidden_size: 5120, index_head_dim: 128, index_n_heads: 32, index_source_layer_ids: [
      2, 8, 14, 20, 24, 28, 32, 36], kv_source_layer_ids: [2, 8, 14, 20], max_position_embeddings: 1048576,
    model_type: deepseek_v41_text, moe_intermediate_size: 2304, n_routed_experts: 384, n_shared_experts: 1,
    num_attention_heads: 64, num_experts_per_tok: 6, num_hidden_layers: 40, num_key_value_heads: 1, num_nextn_predict_layers: 3,
    o_groups: 8, o_lora_rank: 1024, q_lora_rank: 1280, qk_rope_head_dim: 64, sliding_window: 128, vocab_size: 129280}
vision_config: {hidden_size: 1024, intermediate_size: 2816, model_type: deepseek_v41_vision, num_hidden_layers: 32}
quantization_config: {quant_method: fp8, bits_by_kind: {ngrams: 8.25, attention: 8, experts: 4.25, shared: 8}}
