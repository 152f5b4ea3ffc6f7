# Figures from transformers' Glm4MoeLiteConfig, whose defaults are zai-org/GLM-4.7-Flash.
hub_ids: [zai-org/GLM-4.7-Flash]
weights_bytes: 59886781952
parameters: 29943390976

model_type: glm4_moe_lite
architectures: [Glm4MoeLiteForCausalLM]
hidden_size: 2048
intermediate_size: 10240
kv_lora_rank: 512
max_position_embeddings: 202752
moe_intermediate_size: 1536
n_routed_experts: 64
n_shared_experts: 1
num_attention_heads: 20
num_experts_per_tok: 4
num_hidden_layers: 47
num_key_value_heads: 20
num_nextn_predict_layers: 1
q_lora_rank: 768
qk_nope_head_dim: 192
qk_rope_head_dim: 64
torch_dtype: bfloat16
v_head_dim: 256
vocab_size: 154880
