# Figures from the published config of JetBrains/Mellum2-12B-A2.5B-Thinking.
hub_ids: [JetBrains/Mellum2-12B-A2.5B-Thinking]
weights_bytes: 24299846144
parameters: 12149923072

model_type: mellum
architectures: [MellumForCausalLM]
dtype: bfloat16
head_dim: 128
hidden_size: 2304
layer_types: [sliding_attention, sliding_attention, sliding_attention, full_attention, sliding_attention,
    sliding_attention, sliding_attention, full_attention, sliding_attention, sliding_attention, sliding_attention,
    full_attention, sliding_attention, sliding_attention, sliding_attention, full_attention, sliding_attention,
    sliding_attention, sliding_attention, full_attention, sliding_attention, sliding_attention, sliding_attention,
    full_attention, sliding_attention, sliding_attention, sliding_attention, full_attention]
max_position_embeddings: 131072
moe_intermediate_size: 896
num_attention_heads: 32
num_experts: 64
num_experts_per_tok: 8
num_hidden_layers: 28
num_key_value_heads: 4
sliding_window: 1024
vocab_size: 98304
