# Figures from the published config of nvidia/Kimi-K2.6-NVFP4.
hub_ids: [nvidia/Kimi-K2.6-NVFP4]
weights_bytes: 595147547616
parameters: 1026879353328

model_type: kimi_k25
architectures: [KimiK25ForConditionalGeneration]
text_config: {dtype: bfloat16, first_k_dense_replace: 1, hidden_size: 7168, intermediate_size: 18432,
    kv_lora_rank: 512, max_position_embeddings: 262144, model_type: deepseek_v3, moe_intermediate_size: 2048,
    n_routed_experts: 384, n_shared_experts: 1, num_attention_heads: 64, num_experts_per_tok: 8, num_hidden_layers: 61,
    num_key_value_heads: 64, q_lora_rank: 1536, qk_nope_head_dim: 128, qk_rope_head_dim: 64, v_head_dim: 128,
    vocab_size: 163840}
tie_word_embeddings: false
vision_config: {model_type: '', vt_hidden_size: 1152, vt_intermediate_size: 4304, vt_num_hidden_layers: 27}
quantization_config: {quant_method: modelopt, quant_algo: NVFP4, kv_cache_quant_algo: FP8, bits_by_kind: {
      experts: 4.5}}
