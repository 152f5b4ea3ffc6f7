# Figures from the published config of LiquidAI/LFM2.5-8B-A1B.
hub_ids: [LiquidAI/LFM2.5-8B-A1B]
weights_bytes: 16935712256
parameters: 8467856128

model_type: lfm2_moe
architectures: [Lfm2MoeForCausalLM]
conv_L_cache: 3
dtype: bfloat16
hidden_size: 2048
intermediate_size: 7168
layer_types: [conv, conv, full_attention, conv, conv, conv, full_attention, conv, conv, conv, full_attention,
    conv, conv, conv, full_attention, conv, conv, conv, full_attention, conv, conv, full_attention, conv,
    conv]
max_position_embeddings: 128000
moe_intermediate_size: 1792
num_attention_heads: 32
num_dense_layers: 2
num_experts: 32
num_experts_per_tok: 4
num_hidden_layers: 24
num_key_value_heads: 8
rope_parameters: {rope_theta: 5000000}
vocab_size: 128000
