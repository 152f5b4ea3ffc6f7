# Figures from the published config of zai-org/GLM-4.5.
hub_ids: [zai-org/GLM-4.5]
weights_bytes: 705595629568
parameters: 352797814784

model_type: glm4_moe
architectures: [Glm4MoeForCausalLM]
first_k_dense_replace: 3
head_dim: 128
hidden_size: 5120
intermediate_size: 12288
max_position_embeddings: 131072
moe_intermediate_size: 1536
n_routed_experts: 160
n_shared_experts: 1
num_attention_heads: 96
num_experts_per_tok: 8
num_hidden_layers: 92
num_key_value_heads: 8
num_nextn_predict_layers: 1
partial_rotary_factor: 0.5
torch_dtype: bfloat16
vocab_size: 151552
