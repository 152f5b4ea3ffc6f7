# Model types whose cache in transformers follows another rule.
float32_indexer: [dots3_note_text]
# With sliding_window_size in the config, the class widens the window by one, and so keeps the declared size.
widens_window: [mimo_v2_flash]
never_evicts: [gpt_neo]
