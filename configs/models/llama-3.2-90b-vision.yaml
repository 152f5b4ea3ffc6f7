# Figures from the published config of meta-llama/Llama-3.2-90B-Vision-Instruct.
hub_ids: [meta-llama/Llama-3.2-90B-Vision-Instruct]
weights_bytes: 177186710646
parameters: 88593355323

model_type: mllama
architectures: [MllamaForConditionalGeneration]
text_config: {cross_attention_layers: [3, 8, 13, 18, 23, 28, 33, 38, 43, 48, 53, 58, 63, 68, 73, 78,
      83, 88, 93, 98], hidden_size: 8192, intermediate_size: 28672, max_position_embeddings: 131072, model_type: mllama_text_model,
    num_attention_heads: 64, num_hidden_layers: 100, num_key_value_heads: 8, torch_dtype: bfloat16, vocab_size: 128256}
vision_config: {hidden_size: 1280, image_size: 560, intermediate_size: 5120, max_num_tiles: 4, model_type: mllama_vision_model,
    num_global_layers: 8, num_hidden_layers: 32, patch_size: 14}
