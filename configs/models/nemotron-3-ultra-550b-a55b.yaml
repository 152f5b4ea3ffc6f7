# Figures from the published config of nvidia/NVIDIA-Nemotron-3-Ultra-550B-A55B-BF16.
hub_ids: [nvidia/NVIDIA-Nemotron-3-Ultra-550B-A55B-BF16]
weights_bytes: 1098617937920
parameters: 549308968960

model_type: nemotron_h
architectures: [NemotronHForCausalLM]
conv_kernel: 4
dtype: bfloat16
head_dim: 128
hidden_size: 8192
layers_block_type: [mamba, moe, mamba, moe, mamba, moe, mamba, attention, moe, mamba, moe, mamba, moe,
    mamba, attention, moe, mamba, moe, mamba, moe, mamba, moe, mamba, attention, moe, mamba, moe, mamba,
    moe, mamba, moe, mamba, attention, moe, mamba, moe, mamba, moe, mamba, attention, moe, mamba, moe,
    mamba, moe, mamba, moe, mamba, attention, moe, mamba, moe, mamba, moe, mamba, moe, mamba, attention,
    moe, mamba, moe, mamba, moe, mamba, attention, moe, mamba, moe, mamba, moe, mamba, moe, mamba, attention,
    moe, mamba, moe, mamba, moe, mamba, moe, mamba, attention, moe, mamba, moe, mamba, moe, mamba, attention,
    moe, mamba, moe, mamba, moe, mamba, moe, mamba, attention, moe, mamba, moe, mamba, moe, mamba, moe,
    mamba, moe]
mamba_head_dim: 64
mamba_num_heads: 256
mamba_ssm_cache_dtype: float32
max_position_embeddings: 262144
moe_intermediate_size: 5120
moe_latent_size: 2048
moe_shared_expert_intermediate_size: 10240
n_groups: 8
n_routed_experts: 512
num_attention_heads: 64
num_experts_per_tok: 22
num_key_value_heads: 2
num_nextn_predict_layers: 1
partial_rotary_factor: 1.0
ssm_state_size: 128
vocab_size: 131072
