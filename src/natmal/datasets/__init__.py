"""Readers of labeled text, word lists, evaluation sets, images and numeric rows."""
