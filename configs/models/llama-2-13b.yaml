# Figures from the published config of meta-llama/Llama-2-13b-chat-hf.
hub_ids: [meta-llama/Llama-2-13b-chat-hf, meta-llama/Llama-2-13b-hf]
weights_bytes: 26031728640
parameters: 13015864320

model_type: llama
architectures: [LlamaForCausalLM]
hidden_size: 5120
intermediate_size: 13824
max_position_embeddings: 4096
num_attention_heads: 40
num_hidden_layers: 40
num_key_value_heads: 40
torch_dtype: float16
vocab_size: 32000
