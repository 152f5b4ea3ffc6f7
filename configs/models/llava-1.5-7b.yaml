# Figures from the published config of llava-hf/llava-1.5-7b-hf.
hub_ids: [llava-hf/llava-1.5-7b-hf]
weights_bytes: 14126854144
parameters: 7063427072

model_type: llava
architectures: [LlavaForConditionalGeneration]
text_config: {max_position_embeddings: 4096, model_type: llama, torch_dtype: float16, vocab_size: 32064}
vision_config: {hidden_size: 1024, intermediate_size: 4096, model_type: clip_vision_model, num_hidden_layers: 24}
