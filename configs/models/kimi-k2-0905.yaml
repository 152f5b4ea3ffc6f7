# Figures from the published config of moonshotai/Kimi-K2-Instruct-0905.
hub_ids: [moonshotai/Kimi-K2-Instruct-0905]
weights_bytes: 1028923176960
parameters: 1026408209408

model_type: kimi_k2
architectures: [DeepseekV3ForCausalLM]
first_k_dense_replace: 1
hidden_size: 7168
intermediate_size: 18432
kv_lora_rank: 512
max_position_embeddings: 262144
moe_intermediate_size: 2048
n_routed_experts: 384
n_shared_experts: 1
num_attention_heads: 64
num_experts_per_tok: 8
num_hidden_layers: 61
num_key_value_heads: 64
q_lora_rank: 1536
qk_nope_head_dim: 128
qk_rope_head_dim: 64
torch_dtype: bfloat16
v_head_dim: 128
vocab_size: 163840
quantization_config: {quant_method: fp8, weight_block_size: [128, 128], bits_by_kind: {attention: 8,
      mlp: 8, experts: 8, shared: 8}}
