# Figures from the published config of nvidia/Gemma-4-31B-IT-NVFP4.
hub_ids: [nvidia/Gemma-4-31B-IT-NVFP4]
weights_bytes: 32633248864
parameters: 31273086512

model_type: gemma4
architectures: [Gemma4ForConditionalGeneration]
text_config: {attention_k_eq_v: true, dtype: bfloat16, global_head_dim: 512, head_dim: 256, hidden_size: 5376,
    hidden_size_per_layer_input: 0, intermediate_size: 21504, max_position_embeddings: 262144, model_type: gemma4_text,
    num_attention_heads: 32, num_global_key_value_heads: 4, num_hidden_layers: 60, num_key_value_heads: 16,
    sliding_window: 1024, vocab_size: 262144}
vision_config: {hidden_size: 1152, intermediate_size: 4304, model_type: gemma4_vision, num_hidden_layers: 27}
quantization_config: {quant_method: modelopt, quant_algo: NVFP4, kv_cache_quant_algo: FP8, bits_by_kind: {
      mlp: 4.5}}
