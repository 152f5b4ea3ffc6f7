# Figures from the published config of openai/gpt-oss-20b.
hub_ids: [openai/gpt-oss-20b]
weights_bytes: 13761264768
parameters: 20914757184

model_type: gpt_oss
architectures: [GptOssForCausalLM]
head_dim: 64
hidden_size: 2880
intermediate_size: 2880
max_position_embeddings: 131072
num_attention_heads: 64
num_experts_per_tok: 4
num_hidden_layers: 24
num_key_value_heads: 8
num_local_experts: 32
sliding_window: 128
vocab_size: 201088
quantization_config: {quant_method: mxfp4, bits_by_kind: {experts: 4.25}}
