"""Scheduling, checkpoints and warm starts of embedding training."""
