"""In-memory representations of keys, word vectors and subword vectors."""
