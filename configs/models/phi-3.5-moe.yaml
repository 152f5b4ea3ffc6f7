# Figures from the published config of microsoft/Phi-3.5-MoE-instruct.
hub_ids: [microsoft/Phi-3.5-MoE-instruct]
weights_bytes: 83746306688
parameters: 41873153344

model_type: phimoe
architectures: [PhiMoEForCausalLM]
hidden_size: 4096
intermediate_size: 6400
max_position_embeddings: 131072
num_attention_heads: 32
num_experts_per_tok: 2
num_hidden_layers: 32
num_key_value_heads: 8
num_local_experts: 16
sliding_window: 131072
torch_dtype: bfloat16
vocab_size: 32064
