# Figures from the published config of ibm-granite/granite-4.0-h-tiny.
hub_ids: [ibm-granite/granite-4.0-h-tiny]
weights_bytes: 13878074496
parameters: 6939037248

model_type: granitemoehybrid
architectures: [GraniteMoeHybridForCausalLM]
hidden_size: 1536
intermediate_size: 512
layer_types: [mamba, mamba, mamba, mamba, mamba, attention, mamba, mamba, mamba, mamba, mamba, mamba,
    mamba, mamba, mamba, attention, mamba, mamba, mamba, mamba, mamba, mamba, mamba, mamba, mamba, attention,
    mamba, mamba, mamba, mamba, mamba, mamba, mamba, mamba, mamba, attention, mamba, mamba, mamba, mamba]
mamba_d_conv: 4
mamba_d_head: 64
mamba_d_state: 128
mamba_n_groups: 1
mamba_n_heads: 48
max_position_embeddings: 131072
num_attention_heads: 12
num_experts_per_tok: 6
num_hidden_layers: 40
num_key_value_heads: 4
num_local_experts: 64
rope_theta: 10000
shared_intermediate_size: 1024
tie_word_embeddings: true
torch_dtype: bfloat16
vocab_size: 100352
