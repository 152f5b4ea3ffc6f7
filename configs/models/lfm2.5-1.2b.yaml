# Figures from the published config of LiquidAI/LFM2.5-1.2B-Thinking.
hub_ids: [LiquidAI/LFM2.5-1.2B-Thinking]
weights_bytes: 2340681216
parameters: 1170340608

model_type: lfm2
architectures: [Lfm2ForCausalLM]
block_ff_dim: 12288
conv_L_cache: 3
dtype: bfloat16
hidden_size: 2048
layer_types: [conv, conv, full_attention, conv, conv, full_attention, conv, conv, full_attention, conv,
    full_attention, conv, full_attention, conv, full_attention, conv]
max_position_embeddings: 128000
num_attention_heads: 32
num_heads: 32
num_hidden_layers: 16
num_key_value_heads: 8
rope_theta: 1000000.0
vocab_size: 65536
