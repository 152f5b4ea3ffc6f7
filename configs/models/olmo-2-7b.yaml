# Figures from the published config of allenai/OLMo-2-1124-7B-Instruct.
hub_ids: [allenai/OLMo-2-1124-7B-Instruct]
weights_bytes: 14597234688
parameters: 7298617344

model_type: olmo2
architectures: [Olmo2ForCausalLM]
hidden_size: 4096
intermediate_size: 11008
max_position_embeddings: 4096
num_attention_heads: 32
num_hidden_layers: 32
num_key_value_heads: 32
rope_theta: 500000
torch_dtype: bfloat16
vocab_size: 100352
