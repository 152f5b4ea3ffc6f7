# Figures from the published config of openai/gpt-oss-120b.
hub_ids: [openai/gpt-oss-120b]
weights_bytes: 65248815744
parameters: 116829156672

model_type: gpt_oss
architectures: [GptOssForCausalLM]
head_dim: 64
hidden_size: 2880
intermediate_size: 2880
max_position_embeddings: 131072
num_attention_heads: 64
num_experts_per_tok: 4
num_hidden_layers: 36
num_key_value_heads: 8
num_local_experts: 128
sliding_window: 128
vocab_size: 201088
quantization_config: {quant_method: mxfp4, bits_by_kind: {experts: 4.25}}
