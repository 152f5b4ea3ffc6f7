# Figures from the published config of mistralai/Devstral-2-123B-Instruct-2512.
hub_ids: [mistralai/Devstral-2-123B-Instruct-2512]
weights_bytes: 128249389056
parameters: 125025988608

model_type: ministral3
architectures: [Ministral3ForCausalLM]
dtype: bfloat16
head_dim: 128
hidden_size: 12288
intermediate_size: 28672
max_position_embeddings: 262144
num_attention_heads: 96
num_hidden_layers: 88
num_key_value_heads: 8
vocab_size: 131072
quantization_config: {quant_method: fp8, bits_by_kind: {attention: 8, mlp: 8}}
