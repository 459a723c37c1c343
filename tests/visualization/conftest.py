import numpy as np
import pytest


@pytest.fixture
def create_clustered_rows():
    """Return a function that samples unit vectors around 12 centers."""

    def sample_rows(row_count, dim=20):
        rng = np.random.default_rng(0)
        centers = rng.normal(size=(12, dim))[np.arange(row_count) % 12]
        rows = centers + rng.normal(size=(row_count, dim)) / 2
        return (rows / np.linalg.norm(rows, axis=1, keepdims=True)).astype(np.float32)

    return sample_rows
