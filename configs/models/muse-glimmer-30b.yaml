# Figures from the published config of meta-models/Muse-Glimmer-30B.
hub_ids: [meta-models/Muse-Glimmer-30B]
weights_bytes: 59553253376
parameters: 29776626688

model_type: muse_glimmer
architectures: [MuseGlimmerForConditionalGeneration]
dtype: bfloat16
text_config: {head_dim: 128, hidden_size: 6656, intermediate_size: 19968, max_position_embeddings: 131072,
    model_type: muse_glimmer_text, num_attention_heads: 32, num_hidden_layers: 52, num_key_value_heads: 2,
    sliding_window: 2048, vocab_size: 202048}
vision_config: {hidden_size: 1536, intermediate_size: 8960, merge_size: 2, model_type: muse_glimmer_vision,
    num_hidden_layers: 50}
