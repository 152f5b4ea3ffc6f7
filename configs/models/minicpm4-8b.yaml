# Figures from the published config of openbmb/MiniCPM4-8B.
hub_ids: [openbmb/MiniCPM4-8B]
weights_bytes: 16371023872
parameters: 8185511936

model_type: minicpm
architectures: [MiniCPMForCausalLM]
hidden_size: 4096
intermediate_size: 16384
max_position_embeddings: 32768
num_attention_heads: 32
num_hidden_layers: 32
num_key_value_heads: 2
torch_dtype: bfloat16
vocab_size: 73448
