# Figures from the published config of zai-org/GLM-4.5-Air.
hub_ids: [zai-org/GLM-4.5-Air]
weights_bytes: 213704491008
parameters: 106852245504

model_type: glm4_moe
architectures: [Glm4MoeForCausalLM]
first_k_dense_replace: 1
head_dim: 128
hidden_size: 4096
intermediate_size: 10944
max_position_embeddings: 131072
moe_intermediate_size: 1408
n_routed_experts: 128
n_shared_experts: 1
num_attention_heads: 96
num_experts_per_tok: 8
num_hidden_layers: 46
num_key_value_heads: 8
num_nextn_predict_layers: 1
partial_rotary_factor: 0.5
torch_dtype: bfloat16
vocab_size: 151552
