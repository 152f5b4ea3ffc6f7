# Figures from the published config of Qwen/Qwen3-Coder-480B-A35B-Instruct.
hub_ids: [Qwen/Qwen3-Coder-480B-A35B-Instruct]
weights_bytes: 960309750784
parameters: 480154875392

model_type: qwen3_moe
architectures: [Qwen3MoeForCausalLM]
decoder_sparse_step: 1
head_dim: 128
hidden_size: 6144
max_position_embeddings: 262144
moe_intermediate_size: 2560
num_attention_heads: 96
num_experts: 160
num_experts_per_tok: 8
num_hidden_layers: 62
num_key_value_heads: 8
rope_theta: 10000000
torch_dtype: bfloat16
vocab_size: 151936
