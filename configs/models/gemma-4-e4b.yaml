# Figures from the published config of google/gemma-4-E4B-it.
hub_ids: [google/gemma-4-E4B-it]
weights_bytes: 15882201664
parameters: 7941100832

model_type: gemma4
architectures: [Gemma4ForConditionalGeneration]
audio_config: {hidden_act: silu, hidden_size: 1024, model_type: gemma4_audio, num_hidden_layers: 12}
text_config: {dtype: bfloat16, global_head_dim: 512, head_dim: 256, hidden_size: 2560, hidden_size_per_layer_input: 256,
    intermediate_size: 10240, max_position_embeddings: 131072, model_type: gemma4_text, num_attention_heads: 8,
    num_hidden_layers: 42, num_key_value_heads: 2, num_kv_shared_layers: 18, sliding_window: 512, vocab_size: 262144,
    vocab_size_per_layer_input: 262144}
vision_config: {hidden_size: 768, intermediate_size: 3072, model_type: gemma4_vision, num_hidden_layers: 16}
