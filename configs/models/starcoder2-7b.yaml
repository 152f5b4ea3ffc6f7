# Figures from the published config of bigcode/starcoder2-7b.
hub_ids: [bigcode/starcoder2-7b]
weights_bytes: 14347847680
parameters: 7173923840

model_type: starcoder2
architectures: [Starcoder2ForCausalLM]
hidden_size: 4608
intermediate_size: 18432
max_position_embeddings: 16384
num_attention_heads: 36
num_hidden_layers: 32
num_key_value_heads: 4
rope_theta: 1000000
sliding_window: 4096
torch_dtype: bfloat16
vocab_size: 49152
