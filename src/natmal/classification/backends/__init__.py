"""The implementations of `ClassifierBackend`."""
