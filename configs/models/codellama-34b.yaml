# Figures from the published config of codellama/CodeLlama-34b-Instruct-hf.
hub_ids: [codellama/CodeLlama-34b-Instruct-hf]
weights_bytes: 67487940608
parameters: 33743970304

model_type: llama
architectures: [LlamaForCausalLM]
hidden_size: 8192
intermediate_size: 22016
max_position_embeddings: 16384
num_attention_heads: 64
num_hidden_layers: 48
num_key_value_heads: 8
rope_theta: 1000000
torch_dtype: bfloat16
vocab_size: 32000
