"""Distributed word2vec and fastText training on Ray. See docs/ray.md for the algorithm."""
