# Figures from the published config of bigscience/bloom.
hub_ids: [bigscience/bloom]
weights_bytes: 352494542848
parameters: 176247271424

model_type: bloom
architectures: [BloomForCausalLM]
n_embed: 14336
n_layer: 70
num_attention_heads: 112
vocab_size: 250880
