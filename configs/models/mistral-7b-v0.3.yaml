# Figures from the published config of mistralai/Mistral-7B-Instruct-v0.3.
hub_ids: [mistralai/Mistral-7B-Instruct-v0.3]
weights_bytes: 14496047104
parameters: 7248023552

model_type: mistral
architectures: [MistralForCausalLM]
hidden_size: 4096
intermediate_size: 14336
max_position_embeddings: 32768
num_attention_heads: 32
num_hidden_layers: 32
num_key_value_heads: 8
rope_theta: 1000000.0
sliding_window: null
torch_dtype: bfloat16
vocab_size: 32768
