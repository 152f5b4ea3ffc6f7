# Figures from the published config of zai-org/GLM-5.1.
hub_ids: [zai-org/GLM-5.1]
weights_bytes: 1487822398464
parameters: 743911199232

model_type: glm_moe_dsa
architectures: [GlmMoeDsaForCausalLM]
dtype: bfloat16
first_k_dense_replace: 3
head_dim: 64
hidden_size: 6144
index_head_dim: 128
index_n_heads: 32
intermediate_size: 12288
kv_lora_rank: 512
max_position_embeddings: 202752
moe_intermediate_size: 2048
n_routed_experts: 256
n_shared_experts: 1
num_attention_heads: 64
num_experts_per_tok: 8
num_hidden_layers: 78
num_key_value_heads: 64
num_nextn_predict_layers: 1
q_lora_rank: 2048
qk_nope_head_dim: 192
qk_rope_head_dim: 64
rope_parameters: {rope_theta: 1000000}
v_head_dim: 256
vocab_size: 154880
