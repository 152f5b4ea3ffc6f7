# Figures from the published config of state-spaces/mamba-2.8b-hf.
hub_ids: [state-spaces/mamba-2.8b-hf]
weights_bytes: 5536691200
parameters: 2768345600

model_type: mamba
architectures: [MambaForCausalLM]
conv_kernel: 4
hidden_size: 2560
intermediate_size: 5120
n_layer: 64
num_hidden_layers: 64
state_size: 16
time_step_rank: 160
torch_dtype: float32
vocab_size: 50280
