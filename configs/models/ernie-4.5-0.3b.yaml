# Figures from transformers' Ernie4_5Config, whose defaults are baidu/ERNIE-4.5-0.3B-PT.
hub_ids: [baidu/ERNIE-4.5-0.3B-PT]
weights_bytes: 721496064
parameters: 360748032

model_type: ernie4_5
architectures: [Ernie4_5ForCausalLM]
head_dim: 128
hidden_size: 1024
intermediate_size: 3072
max_position_embeddings: 131072
num_attention_heads: 16
num_hidden_layers: 18
num_key_value_heads: 2
torch_dtype: bfloat16
vocab_size: 103424
