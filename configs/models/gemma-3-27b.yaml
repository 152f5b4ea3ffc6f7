# Figures from the published config of google/gemma-3-27b-it.
hub_ids: [google/gemma-3-27b-it]
weights_bytes: 54864813280
parameters: 27432406640

model_type: gemma3
architectures: [Gemma3ForConditionalGeneration]
dtype: bfloat16
text_config: {head_dim: 128, hidden_size: 5376, intermediate_size: 21504, max_position_embeddings: 131072,
    model_type: gemma3_text, num_attention_heads: 32, num_hidden_layers: 62, num_key_value_heads: 16,
    sliding_window: 1024, vocab_size: 262208}
vision_config: {hidden_size: 1152, intermediate_size: 4304, model_type: siglip_vision_model, num_hidden_layers: 27}
