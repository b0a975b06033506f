"""How deep fuzzers get, by one judge. peers, paper and ablation are parts of the benchmark."""
