# Figures from the published text config of google/gemma-3-12b-it, with Gemma 3 4B's vision tower.
hub_ids: [google/gemma-3-12b-it]
weights_bytes: 24374650080
parameters: 12187325040

model_type: gemma3
architectures: [Gemma3ForConditionalGeneration]
text_config: {hidden_size: 3840, intermediate_size: 15360, model_type: gemma3_text, num_attention_heads: 16,
    num_hidden_layers: 48, num_key_value_heads: 8, sliding_window: 1024}
torch_dtype: bfloat16
vision_config: {hidden_size: 1152, intermediate_size: 4304, model_type: siglip_vision_model, num_hidden_layers: 27}
