# Figures from the published config of facebook/opt-66b.
hub_ids: [facebook/opt-66b]
weights_bytes: 131439403008
parameters: 65719701504

model_type: opt
architectures: [OPTForCausalLM]
ffn_dim: 36864
hidden_size: 9216
max_position_embeddings: 2048
num_attention_heads: 72
num_hidden_layers: 64
torch_dtype: float16
vocab_size: 50272
