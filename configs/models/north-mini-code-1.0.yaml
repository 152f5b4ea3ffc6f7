# Figures from the published config of CohereLabs/North-Mini-Code-1.0.
hub_ids: [CohereLabs/North-Mini-Code-1.0]
weights_bytes: 60968607744
parameters: 30484303872

model_type: cohere2_moe
architectures: [Cohere2MoeForCausalLM]
dtype: bfloat16
first_k_dense_replace: 1
head_dim: 128
hidden_size: 2048
intermediate_size: 768
max_position_embeddings: 500000
num_attention_heads: 32
num_experts: 128
num_experts_per_tok: 8
num_hidden_layers: 49
num_key_value_heads: 4
prefix_dense_intermediate_size: 3072
prefix_dense_sliding_window_pattern: 1
rope_theta: 50000
sliding_window: 4096
vocab_size: 262144
