"""Texts and their labels, from Python objects and from files."""
