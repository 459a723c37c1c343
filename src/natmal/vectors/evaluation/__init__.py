"""Analogy and similarity scores of word vectors."""
