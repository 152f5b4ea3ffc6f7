# Figures from the published config of CohereLabs/c4ai-command-r7b-12-2024.
hub_ids: [CohereLabs/c4ai-command-r7b-12-2024]
weights_bytes: 16056066048
parameters: 8028033024

model_type: cohere2
architectures: [Cohere2ForCausalLM]
head_dim: 128
hidden_size: 4096
intermediate_size: 14336
max_position_embeddings: 132096
num_attention_heads: 32
num_hidden_layers: 32
num_key_value_heads: 8
rope_theta: 50000
sliding_window: 4096
sliding_window_pattern: 4
torch_dtype: bfloat16
vocab_size: 256000
