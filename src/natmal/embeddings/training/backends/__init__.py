"""Implementations of the `Trainer` interface."""
