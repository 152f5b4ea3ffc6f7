# Figures from the published config of openai/whisper-tiny.
hub_ids: [openai/whisper-tiny]
weights_bytes: 75521280
parameters: 37760640

model_type: whisper
architectures: [WhisperForConditionalGeneration]
d_model: 384
decoder_attention_heads: 6
decoder_layers: 4
max_source_positions: 1500
max_target_positions: 448
num_hidden_layers: 4
torch_dtype: float32
vocab_size: 51865
