# Figures from the published config of openai-community/gpt2-xl.
hub_ids: [openai-community/gpt2-xl]
weights_bytes: 3115222400
parameters: 1557611200

model_type: gpt2
architectures: [GPT2LMHeadModel]
n_embd: 1600
n_head: 25
n_layer: 48
n_positions: 1024
vocab_size: 50257
