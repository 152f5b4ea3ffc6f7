# Figures from the published config of meta-llama/Llama-4-Maverick-17B-128E-Instruct.
hub_ids: [meta-llama/Llama-4-Maverick-17B-128E-Instruct]
weights_bytes: 802334054400
parameters: 401167027200

model_type: llama4
architectures: [Llama4ForConditionalGeneration]
text_config: {attention_chunk_size: 8192, head_dim: 128, hidden_size: 5120, interleave_moe_layer_step: 2,
    intermediate_size: 8192, intermediate_size_mlp: 16384, max_position_embeddings: 1048576, model_type: llama4_text,
    num_attention_heads: 40, num_experts_per_tok: 1, num_hidden_layers: 48, num_key_value_heads: 8, num_local_experts: 128,
    torch_dtype: bfloat16, vocab_size: 202048}
