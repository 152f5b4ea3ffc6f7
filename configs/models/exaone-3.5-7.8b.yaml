# Figures from the published config of LGAI-EXAONE/EXAONE-3.5-7.8B-Instruct.
hub_ids: [LGAI-EXAONE/EXAONE-3.5-7.8B-Instruct]
weights_bytes: 15636897792
parameters: 7818448896

model_type: exaone
architectures: [ExaoneForCausalLM]
head_dim: 128
hidden_size: 4096
intermediate_size: 14336
max_position_embeddings: 32768
num_attention_heads: 32
num_key_value_heads: 8
num_layers: 32
torch_dtype: float32
vocab_size: 102400
