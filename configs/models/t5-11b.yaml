# Figures from the published config of google-t5/t5-11b.
hub_ids: [google-t5/t5-11b]
weights_bytes: 22614642688
parameters: 11307321344

model_type: t5
architectures: [T5WithLMHeadModel]
d_kv: 128
d_model: 1024
n_positions: 512
num_heads: 128
num_layers: 24
vocab_size: 32128
