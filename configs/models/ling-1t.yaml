# Figures from the published config of inclusionAI/Ling-1T.
hub_ids: [inclusionAI/Ling-1T]
weights_bytes: 1999413182464
parameters: 999706591232

model_type: bailing_moe
architectures: [BailingMoeV2ForCausalLM]
first_k_dense_replace: 4
head_dim: 128
hidden_size: 8192
intermediate_size: 18432
max_position_embeddings: 32768
moe_intermediate_size: 2048
num_attention_heads: 64
num_experts: 256
num_experts_per_tok: 8
num_hidden_layers: 80
num_key_value_heads: 8
num_shared_experts: 1
rope_theta: 600000
torch_dtype: bfloat16
vocab_size: 157184
