# Figures from the script in transformers that writes the config of google/paligemma2-3b-pt-224.
hub_ids: [google/paligemma2-3b-pt-224]
weights_bytes: 6063876064
parameters: 3031938032

model_type: paligemma
architectures: [PaliGemmaForConditionalGeneration]
text_config: {head_dim: 256, hidden_size: 2304, intermediate_size: 9216, max_position_embeddings: 8192,
    model_type: gemma2, num_attention_heads: 8, num_hidden_layers: 26, num_key_value_heads: 4, sliding_window: 4096,
    torch_dtype: bfloat16, vocab_size: 257152}
vision_config: {model_type: siglip_vision_model, hidden_size: 1152, intermediate_size: 4304, num_hidden_layers: 27}
