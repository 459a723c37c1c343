"""The methods that train word vectors, and how their jobs are run."""
