# Figures from the published config of moonshotai/Kimi-K3.
hub_ids: [moonshotai/Kimi-K3]
weights_bytes: 1560777302016
parameters: 2779901448192

model_type: kimi_k3
architectures: [KimiK3ForConditionalGeneration]
text_config: {dtype: bfloat16, first_k_dense_replace: 1, hidden_size: 7168, intermediate_size: 33792,
    kv_lora_rank: 512, linear_attn_config: {full_attn_layers: [4, 8, 12, 16, 20, 24, 28, 32, 36, 40, 44,
        48, 52, 56, 60, 64, 68, 72, 76, 80, 84, 88, 92, 93], head_dim: 128, kda_layers: [1, 2, 3, 5, 6,
        7, 9, 10, 11, 13, 14, 15, 17, 18, 19, 21, 22, 23, 25, 26, 27, 29, 30, 31, 33, 34, 35, 37, 38,
        39, 41, 42, 43, 45, 46, 47, 49, 50, 51, 53, 54, 55, 57, 58, 59, 61, 62, 63, 65, 66, 67, 69, 70,
        71, 73, 74, 75, 77, 78, 79, 81, 82, 83, 85, 86, 87, 89, 90, 91], num_heads: 96, short_conv_kernel_size: 4,
      use_full_rank_gate: true}, max_position_embeddings: 1048576, mla_use_output_gate: true, model_type: kimi_linear,
    moe_intermediate_size: 3072, num_attention_heads: 96, num_experts: 896, num_experts_per_token: 16,
    num_hidden_layers: 93, num_key_value_heads: 96, num_shared_experts: 2, q_lora_rank: 1536, qk_nope_head_dim: 128,
    qk_rope_head_dim: 64, routed_expert_hidden_size: 3584, v_head_dim: 128, vocab_size: 163840}
vision_config: {vt_hidden_size: 1024, vt_intermediate_size: 4096, vt_num_hidden_layers: 27}
quantization_config: {quant_method: compressed-tensors, bits_by_kind: {experts: 4.25}}
