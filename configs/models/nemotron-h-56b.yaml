# Figures from the published config of nvidia/Nemotron-H-56B-Base-8K.
hub_ids: [nvidia/Nemotron-H-56B-Base-8K]
weights_bytes: 112648700928
parameters: 56324350464

model_type: nemotron_h
architectures: [NemotronHForCausalLM]
attention_head_dim: 128
conv_kernel: 4
hidden_size: 8192
hybrid_override_pattern: M-M-M-M*-M-M-M-M-M*-M-M-M-M-M*-M-M-M-M-M*-M-M-M-M-M*-M-M-M-M-M*-M-M-M-M-M*-M-M-M-M-M*-M-M-M-M-M*-M-M-M-M-M*-M-M-M-M-M-
intermediate_size: 32768
mamba_head_dim: 64
mamba_num_heads: 256
max_position_embeddings: 8192
n_groups: 8
num_attention_heads: 64
num_hidden_layers: 118
num_key_value_heads: 8
ssm_state_size: 256
torch_dtype: bfloat16
vocab_size: 131072
