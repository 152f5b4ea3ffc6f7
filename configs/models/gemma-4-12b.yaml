# Figures from the published config of google/gemma-4-12B-it.
hub_ids: [google/gemma-4-12B-it]
weights_bytes: 23919460352
parameters: 11959730176

model_type: gemma4_unified
architectures: [Gemma4UnifiedForConditionalGeneration]
audio_config: {model_type: gemma4_unified_audio}
dtype: bfloat16
text_config: {attention_k_eq_v: true, global_head_dim: 512, head_dim: 256, hidden_size: 3840, intermediate_size: 15360,
    max_position_embeddings: 262144, model_type: gemma4_unified_text, num_attention_heads: 16, num_global_key_value_heads: 1,
    num_hidden_layers: 48, num_key_value_heads: 8, sliding_window: 1024, vocab_size: 262144}
vision_config: {model_type: gemma4_unified_vision}
