# Figures from the published config of EleutherAI/gpt-j-6b.
hub_ids: [EleutherAI/gpt-j-6b]
weights_bytes: 12101765568
parameters: 6050882784

model_type: gptj
architectures: [GPTJForCausalLM]
n_embd: 4096
n_head: 16
n_layer: 28
n_positions: 2048
vocab_size: 50400
