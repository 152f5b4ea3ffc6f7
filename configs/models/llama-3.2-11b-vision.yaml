# Figures from the published config of meta-llama/Llama-3.2-11B-Vision-Instruct.
hub_ids: [meta-llama/Llama-3.2-11B-Vision-Instruct]
weights_bytes: 21340441670
parameters: 10670220835

model_type: mllama
architectures: [MllamaForConditionalGeneration]
text_config: {hidden_size: 4096, intermediate_size: 14336, max_position_embeddings: 131072, model_type: mllama_text_model,
    num_attention_heads: 32, num_hidden_layers: 40, num_key_value_heads: 8, torch_dtype: bfloat16, vocab_size: 128256}
vision_config: {hidden_size: 1280, image_size: 560, intermediate_size: 5120, max_num_tiles: 4, model_type: mllama_vision_model,
    num_global_layers: 8, num_hidden_layers: 32, patch_size: 14}
