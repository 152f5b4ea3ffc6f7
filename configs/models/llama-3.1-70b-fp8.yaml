# Figures from the published config of nvidia/Llama-3.1-70B-Instruct-FP8.
hub_ids: [nvidia/Llama-3.1-70B-Instruct-FP8]
weights_bytes: 72656371712
parameters: 70553706496

model_type: llama
architectures: [LlamaForCausalLM]
hidden_size: 8192
intermediate_size: 28672
max_position_embeddings: 131072
num_attention_heads: 64
num_hidden_layers: 80
num_key_value_heads: 8
torch_dtype: bfloat16
vocab_size: 128256
quantization_config: {quant_method: modelopt, quant_algo: FP8, kv_cache_quant_algo: FP8, bits_by_kind: {
      attention: 8, mlp: 8}}
