# Figures from the published config of google/paligemma-3b-pt-224.
hub_ids: [google/paligemma-3b-pt-224]
weights_bytes: 5846932960
parameters: 2923466480

model_type: paligemma
architectures: [PaliGemmaForConditionalGeneration]
text_config: {hidden_size: 2048, intermediate_size: 16384, model_type: gemma, num_attention_heads: 8,
    num_hidden_layers: 18, num_key_value_heads: 1, torch_dtype: float32, vocab_size: 257216}
vision_config: {hidden_size: 1152, intermediate_size: 4304, model_type: siglip_vision_model, num_hidden_layers: 27}
