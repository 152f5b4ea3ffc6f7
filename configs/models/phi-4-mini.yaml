# Figures from the published config of microsoft/Phi-4-mini-instruct.
hub_ids: [microsoft/Phi-4-mini-instruct]
weights_bytes: 7672043520
parameters: 3836021760

model_type: phi3
architectures: [Phi3ForCausalLM]
hidden_size: 3072
intermediate_size: 8192
max_position_embeddings: 131072
num_attention_heads: 24
num_hidden_layers: 32
num_key_value_heads: 8
partial_rotary_factor: 0.75
sliding_window: 262144
tie_word_embeddings: true
torch_dtype: bfloat16
vocab_size: 200064
