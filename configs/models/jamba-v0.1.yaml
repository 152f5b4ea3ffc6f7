# Figures from the published config of ai21labs/Jamba-v0.1.
hub_ids: [ai21labs/Jamba-v0.1]
weights_bytes: 103140646656
parameters: 51570323328

model_type: jamba
architectures: [JambaForCausalLM]
attn_layer_offset: 4
attn_layer_period: 8
expert_layer_offset: 1
expert_layer_period: 2
hidden_size: 4096
intermediate_size: 14336
mamba_d_conv: 4
mamba_d_state: 16
mamba_dt_rank: 256
mamba_expand: 2
max_position_embeddings: 262144
num_attention_heads: 32
num_experts: 16
num_experts_per_tok: 2
num_hidden_layers: 32
num_key_value_heads: 8
torch_dtype: bfloat16
vocab_size: 65536
