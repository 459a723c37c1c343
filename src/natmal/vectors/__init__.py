"""Word vectors: lookup, search, pooling, evaluation and alignment."""
