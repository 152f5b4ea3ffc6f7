# Figures from the published config of mistralai/Devstral-Small-2-24B-Instruct-2512.
hub_ids: [mistralai/Devstral-Small-2-24B-Instruct-2512]
weights_bytes: 25792911360
parameters: 24011361280

model_type: mistral3
architectures: [Mistral3ForConditionalGeneration]
dtype: bfloat16
text_config: {head_dim: 128, hidden_size: 5120, intermediate_size: 32768, max_position_embeddings: 393216,
    model_type: ministral3, num_attention_heads: 32, num_hidden_layers: 40, num_key_value_heads: 8, vocab_size: 131072}
tie_word_embeddings: false
vision_config: {hidden_size: 1024, intermediate_size: 4096, model_type: pixtral, num_hidden_layers: 24}
quantization_config: {quant_method: fp8, bits_by_kind: {attention: 8, mlp: 8}}
