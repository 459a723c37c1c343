"""Sparse text features, co-occurrence counts and their decomposition."""
