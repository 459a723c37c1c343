"""Neural text classifiers."""
