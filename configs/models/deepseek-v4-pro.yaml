# Figures from the published config of deepseek-ai/DeepSeek-V4-Pro.
hub_ids: [deepseek-ai/DeepSeek-V4-Pro]
weights_bytes: 850528063686
parameters: 1572997179491

model_type: deepseek_v4
architectures: [DeepseekV4ForCausalLM]
compress_ratios: [128, 128, 4, 128, 4, 128, 4, 128, 4, 128, 4, 128, 4, 128, 4, 128, 4, 128, 4, 128, 4,
    128, 4, 128, 4, 128, 4, 128, 4, 128, 4, 128, 4, 128, 4, 128, 4, 128, 4, 128, 4, 128, 4, 128, 4, 128,
    4, 128, 4, 128, 4, 128, 4, 128, 4, 128, 4, 128, 4, 128, 4, 0]
hc_mult: 4
head_dim: 512
hidden_size: 7168
index_head_dim: 128
index_n_heads: 64
max_position_embeddings: 1048576
moe_intermediate_size: 3072
n_routed_experts: 384
n_shared_experts: 1
num_attention_heads: 128
num_experts_per_tok: 6
num_hidden_layers: 61
num_key_value_heads: 1
num_nextn_predict_layers: 1
o_groups: 16
o_lora_rank: 1024
q_lora_rank: 1536
qk_rope_head_dim: 64
sliding_window: 128
torch_dtype: bfloat16
vocab_size: 129280
quantization_config: {quant_method: fp8, weight_block_size: [128, 128], bits_by_kind: {attention: 8,
      experts: 4.25, shared: 8}}
