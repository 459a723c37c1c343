"""Limit the growth of the direction that all words share, when many threads train.

Negative sampling needs every score to start well below 0, and learns that bias as a direction in
which all inputs are positive and all outputs negative. The loss depends only on their product. Many
threads shift the magnitude toward the inputs, which raises the similarity of all words.
"""

import numpy as np

from natmal.embeddings.training.subword_layout import compose_word_vectors
from natmal.kernels.subword_buffer import SubwordComposition
from natmal.utils.arrays import Float32Array, iter_row_blocks

_SINGLE_THREAD_RATIO = 0.5  # Of the mean input to the mean output, along that direction.
_MIN_SCALE = 0.25
_SAMPLE_WORD_COUNT = 4096


def rescale_mean_direction(
    inputs: Float32Array, outputs: Float32Array, composition: SubwordComposition | None
) -> None:
    """Shrink `inputs` along their mean and stretch `outputs`, so that no score changes."""
    word_ids = np.arange(0, len(outputs), len(outputs) // _SAMPLE_WORD_COUNT + 1)
    mean = compose_word_vectors(inputs, composition, word_ids).mean(axis=0)
    product, squared_norm = -outputs[word_ids].mean(axis=0).dot(mean), mean.dot(mean)
    if 0 < _SINGLE_THREAD_RATIO * product < squared_norm:
        scale = max(np.sqrt(_SINGLE_THREAD_RATIO * product / squared_norm), _MIN_SCALE)
        direction = mean / np.sqrt(squared_norm)
        for matrix, factor in (inputs, scale), (outputs, 1 / scale):
            for rows in (matrix[block] for block in iter_row_blocks(matrix.shape)):
                rows += np.outer(np.vecdot(rows, direction) * (factor - 1), direction)
