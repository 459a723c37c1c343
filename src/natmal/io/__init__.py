"""Files, archives, encodings and tables."""
