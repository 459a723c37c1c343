"""Text classification: the `Classifier` estimator, its backends and its metrics."""
