# Figures from the published config of Qwen/Qwen2.5-7B-Instruct.
hub_ids: [Qwen/Qwen2.5-7B-Instruct]
weights_bytes: 15231233024
parameters: 7615616512

model_type: qwen2
architectures: [Qwen2ForCausalLM]
hidden_size: 3584
intermediate_size: 18944
max_position_embeddings: 32768
num_attention_heads: 28
num_hidden_layers: 28
num_key_value_heads: 4
rope_theta: 1000000.0
sliding_window: 131072
torch_dtype: bfloat16
vocab_size: 152064
