# Figures from the published config of XiaomiMiMo/MiMo-V2-Flash.
hub_ids: [XiaomiMiMo/MiMo-V2-Flash]
weights_bytes: 311688967040
parameters: 308778768832

model_type: mimo_v2_flash
architectures: [MiMoV2FlashForCausalLM]
head_dim: 192
hidden_size: 4096
intermediate_size: 16384
max_position_embeddings: 262144
moe_intermediate_size: 2048
n_routed_experts: 256
num_attention_heads: 64
num_experts_per_tok: 8
num_hidden_layers: 48
num_key_value_heads: 4
partial_rotary_factor: 0.334
sliding_window: 128
sliding_window_size: 128
swa_head_dim: 192
swa_num_attention_heads: 64
swa_num_key_value_heads: 8
swa_v_head_dim: 128
torch_dtype: bfloat16
v_head_dim: 128
vocab_size: 152576
quantization_config: {quant_method: fp8, weight_block_size: [128, 128], bits_by_kind: {attention: 10.874,
      mlp: 8, experts: 8}, prediction_bits_by_kind: {attention: 8, mlp: 8}}
