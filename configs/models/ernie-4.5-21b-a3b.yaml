# Figures from transformers' Ernie4_5_MoeConfig, whose defaults are baidu/ERNIE-4.5-21B-A3B-PT.
hub_ids: [baidu/ERNIE-4.5-21B-A3B-PT]
weights_bytes: 43650875776
parameters: 21825437888

model_type: ernie4_5_moe
architectures: [Ernie4_5_MoeForCausalLM]
hidden_size: 2560
intermediate_size: 12288
max_position_embeddings: 131072
moe_intermediate_size: 1536
moe_k: 6
moe_layer_interval: 1
moe_layer_start_index: 1
moe_num_experts: 64
moe_num_shared_experts: 2
num_attention_heads: 20
num_hidden_layers: 28
num_key_value_heads: 4
num_nextn_predict_layers: 1
torch_dtype: bfloat16
vocab_size: 103424
