# The flags of llama-server. kvcalc/launch/table.py explains the format.
own_variables: LLAMA_
suspect:
- draft|spec-|mmproj|lora|override-|cpu-moe|no-kv-offload|tensor-split|rpc|embedding|rerank|-default$|^llama-arg
- ^-(ot|otd|md|mm|mmu|mv|hfd|hfrd|ngld|ctkd|ctvd|cmoe|ncmoe|nkvo|ts|cd|fitc)$|fit-ctx|--models-
exact:
  value:
  - -m --model LLAMA_ARG_MODEL
  - -c --ctx-size LLAMA_ARG_CTX_SIZE
  - -np --parallel
  - -b --batch-size
  - -ub --ubatch-size
  - -ctk --cache-type-k
  - -ctv --cache-type-v
  - -ngl --gpu-layers --n-gpu-layers
  - -sm --split-mode
  optional: [-fa --flash-attn]
  switch:
  - --kv-unified -kvu / --no-kv-unified -no-kvu
  - --swa-full
harmless:
  value: [--host, --port, --temp]
  switch: [--jinja, --no-mmproj]
secret:
  value: [--api-key]
