# Figures from the published config of mosaicml/mpt-7b.
hub_ids: [mosaicml/mpt-7b]
weights_bytes: 13298573312
parameters: 6649286656

model_type: mpt
architectures: [MptForCausalLM]
d_model: 4096
expansion_ratio: 4
max_seq_len: 2048
n_heads: 32
n_layers: 32
torch_dtype: bfloat16
vocab_size: 50432
