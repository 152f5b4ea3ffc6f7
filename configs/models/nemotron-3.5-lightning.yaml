# Figures from the published config of nvidia/NVIDIA-Nemotron-3.5-Lightning-30B-A3B-NVFP4, without its quantisation.
hub_ids: [nvidia/NVIDIA-Nemotron-3.5-Lightning-30B-A3B-BF16]
weights_bytes: 63155874688
parameters: 31577937344

model_type: nemotron_h
architectures: [NemotronHForCausalLM]
conv_kernel: 4
dtype: bfloat16
head_dim: 128
hidden_size: 2688
layers_block_type: [mamba, moe, mamba, moe, mamba, attention, moe, mamba, moe, mamba, moe, mamba, attention,
    moe, mamba, moe, mamba, moe, mamba, attention, moe, mamba, moe, mamba, moe, mamba, attention, moe,
    mamba, moe, mamba, moe, mamba, attention, moe, mamba, moe, mamba, moe, mamba, moe, mamba, attention,
    moe, mamba, moe, mamba, moe, mamba, moe, mamba, moe]
mamba_head_dim: 64
mamba_num_heads: 64
mamba_ssm_cache_dtype: float32
max_position_embeddings: 1048576
moe_intermediate_size: 1856
moe_shared_expert_intermediate_size: 3712
n_groups: 8
n_routed_experts: 128
num_attention_heads: 32
num_experts_per_tok: 6
num_hidden_layers: 52
num_key_value_heads: 2
num_nextn_predict_layers: 1
partial_rotary_factor: 1.0
ssm_state_size: 128
vocab_size: 131072
