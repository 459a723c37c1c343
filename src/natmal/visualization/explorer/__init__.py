"""The explorer: an interactive map of word vectors in one HTML file."""
