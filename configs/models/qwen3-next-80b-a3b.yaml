# Figures from the published config of Qwen/Qwen3-Next-80B-A3B-Instruct.
hub_ids: [Qwen/Qwen3-Next-80B-A3B-Instruct]
weights_bytes: 159348782592
parameters: 79674391296

model_type: qwen3_next
architectures: [Qwen3NextForCausalLM]
decoder_sparse_step: 1
full_attention_interval: 4
head_dim: 256
hidden_size: 2048
linear_conv_kernel_dim: 4
linear_key_head_dim: 128
linear_num_key_heads: 16
linear_num_value_heads: 32
linear_value_head_dim: 128
max_position_embeddings: 262144
moe_intermediate_size: 512
num_attention_heads: 16
num_experts: 512
num_experts_per_tok: 10
num_hidden_layers: 48
num_key_value_heads: 2
partial_rotary_factor: 0.25
shared_expert_intermediate_size: 512
torch_dtype: bfloat16
vocab_size: 151936
