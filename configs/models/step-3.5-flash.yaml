# Figures from the published config of stepfun-ai/Step-3.5-Flash.
hub_ids: [stepfun-ai/Step-3.5-Flash]
weights_bytes: 393912236544
parameters: 196956118272

model_type: step3p5
architectures: [Step3p5ForCausalLM]
attention_other_setting: {head_dim: 128, num_attention_groups: 8, num_attention_heads: 96}
head_dim: 128
hidden_size: 4096
intermediate_size: 11264
layer_types: [full_attention, sliding_attention, sliding_attention, sliding_attention, full_attention,
    sliding_attention, sliding_attention, sliding_attention, full_attention, sliding_attention, sliding_attention,
    sliding_attention, full_attention, sliding_attention, sliding_attention, sliding_attention, full_attention,
    sliding_attention, sliding_attention, sliding_attention, full_attention, sliding_attention, sliding_attention,
    sliding_attention, full_attention, sliding_attention, sliding_attention, sliding_attention, full_attention,
    sliding_attention, sliding_attention, sliding_attention, full_attention, sliding_attention, sliding_attention,
    sliding_attention, full_attention, sliding_attention, sliding_attention, sliding_attention, full_attention,
    sliding_attention, sliding_attention, sliding_attention, full_attention, sliding_attention, sliding_attention,
    sliding_attention]
max_position_embeddings: 262144
moe_intermediate_size: 1280
moe_num_experts: 288
moe_top_k: 8
num_attention_groups: 8
num_attention_heads: 64
num_hidden_layers: 45
num_nextn_predict_layers: 3
share_expert_dim: 1280
sliding_window: 512
torch_dtype: bfloat16
vocab_size: 128896
