import numpy as np

from natmal.embeddings.training.backends.sync_levels import compute_sync_levels


def test_compute_sync_levels_halves_threshold_at_each_level():
    update_rates = np.array([100, 8, 7.9, 4, 4, 1.5, 0])
    assert compute_sync_levels(update_rates, 8, 5).tolist() == [2, 5, 5, 6, 6]
