"""Helpers that depend on no feature of natmal."""
