# Figures from the published config of mistralai/Mistral-Nemo-Instruct-2407.
hub_ids: [mistralai/Mistral-Nemo-Instruct-2407]
weights_bytes: 24495564800
parameters: 12247782400

model_type: mistral
architectures: [MistralForCausalLM]
head_dim: 128
hidden_size: 5120
intermediate_size: 14336
max_position_embeddings: 131072
num_attention_heads: 32
num_hidden_layers: 40
num_key_value_heads: 8
rope_theta: 1000000.0
sliding_window: null
torch_dtype: bfloat16
vocab_size: 131072
