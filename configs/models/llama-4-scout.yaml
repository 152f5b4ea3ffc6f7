# Figures from the published config of meta-llama/Llama-4-Scout-17B-16E-Instruct.
hub_ids: [meta-llama/Llama-4-Scout-17B-16E-Instruct]
weights_bytes: 217283587072
parameters: 108641793536

model_type: llama4
architectures: [Llama4ForConditionalGeneration]
text_config: {attention_chunk_size: 8192, head_dim: 128, hidden_size: 5120, interleave_moe_layer_step: 1,
    intermediate_size: 8192, max_position_embeddings: 10485760, model_type: llama4_text, num_attention_heads: 40,
    num_experts_per_tok: 1, num_hidden_layers: 48, num_key_value_heads: 8, num_local_experts: 16, torch_dtype: bfloat16,
    vocab_size: 202048}
vision_config: {hidden_size: 1408, intermediate_size: 5632, model_type: llama4_vision_model, num_hidden_layers: 34}
