"""The power-of-two schedule on which threads and distributed workers synchronize rows."""

import numpy as np

from natmal.utils.arrays import Float64Array, Int64Array


def compute_sync_levels(
    update_rates: Float64Array, min_rate: float, level_count: int
) -> Int64Array:
    """Return, for each level k, the number of leading rows to synchronize every 2**k steps.

    `update_rates` must be in descending order. Rows with at least `min_rate` are synchronized
    after every step, and a row that is updated half as often is synchronized half as often.
    """
    thresholds = min_rate / 2.0 ** np.arange(level_count)
    return len(update_rates) - np.searchsorted(update_rates[::-1], thresholds)
