# The flags of `transformers serve`. kvcalc/launch/table.py explains the format.
positional: --force-model
own_variables: TRANSFORMERS_
suspect:
- cache|quant|offload|device|attn|batch|compile|^--cb-
exact:
  value: [--force-model, --dtype --torch-dtype]
harmless:
  value: [--host, --port, --log-level, --default-seed, --model-timeout]
  toggle: [--trust-remote-code, --enable-cors]
