# Figures from the published config of google/gemma-3-4b-it.
hub_ids: [google/gemma-3-4b-it]
weights_bytes: 8600158944
parameters: 4300079472

model_type: gemma3
architectures: [Gemma3ForConditionalGeneration]
text_config: {hidden_size: 2560, intermediate_size: 10240, model_type: gemma3_text, num_hidden_layers: 34,
    sliding_window: 1024}
torch_dtype: bfloat16
vision_config: {hidden_size: 1152, intermediate_size: 4304, model_type: siglip_vision_model, num_hidden_layers: 27}
