# Figures from the published config of HuggingFaceTB/SmolLM2-135M-Instruct.
hub_ids: [HuggingFaceTB/SmolLM2-135M-Instruct]
weights_bytes: 269030016
parameters: 134515008

model_type: llama
architectures: [LlamaForCausalLM]
hidden_size: 576
intermediate_size: 1536
max_position_embeddings: 8192
num_attention_heads: 9
num_hidden_layers: 30
num_key_value_heads: 3
rope_theta: 100000
tie_word_embeddings: true
torch_dtype: bfloat16
vocab_size: 49152
