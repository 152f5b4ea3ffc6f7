# Figures from the published config of Qwen/Qwen3-32B-FP8.
hub_ids: [Qwen/Qwen3-32B-FP8]
weights_bytes: 34318624768
parameters: 32762123264

model_type: qwen3
architectures: [Qwen3ForCausalLM]
head_dim: 128
hidden_size: 5120
intermediate_size: 25600
max_position_embeddings: 40960
num_attention_heads: 64
num_hidden_layers: 64
num_key_value_heads: 8
rope_theta: 1000000
torch_dtype: bfloat16
vocab_size: 151936
quantization_config: {quant_method: fp8, weight_block_size: [128, 128], bits_by_kind: {attention: 8,
      mlp: 8}}
