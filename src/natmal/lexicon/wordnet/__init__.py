"""Locating and reading the WordNet database."""
