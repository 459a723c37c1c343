"""Continue training from existing vectors. docs/updating.md explains the method.

Vector files store no output weights, so those are first trained again while the initial rows are
frozen. That anchors training to the initial space, in which words absent from the corpus remain.
"""

import logging
from dataclasses import dataclass
from typing import Any

import numpy as np

from natmal.embeddings.training.run import TrainingRun
from natmal.embeddings.training.scheduler import Phase
from natmal.text.vocabulary import Vocabulary
from natmal.utils.arrays import Float32Array, Float64Array, iter_row_blocks
from natmal.utils.formatting import format_count
from natmal.vectors.vectors import Vectors

logger = logging.getLogger(__name__)

# The maximum weight of an initial vector, in occurrences of its word. SGD forgets earlier ones.
MAX_PRIOR_COUNT = 1000
_EPOCHS_PER_WARM_UP_EPOCH = 5
_NORM_RANGE = 2.0, 8.0  # Of the vectors that the default learning rates suit.


@dataclass
class WarmStart:
    """The initial input rows, and each row's occurrences in the earlier and the new corpus."""

    rows: Float32Array
    prior_counts: Float64Array  # 0 for a new row.
    new_counts: Float64Array
    freeze: bool

    def __post_init__(self) -> None:
        squared_norms = np.einsum("ij,ij->i", self.rows, self.rows, dtype=np.float64)
        self._has_prior = self.prior_counts > 0
        norm = float(np.sqrt(squared_norms[self._has_prior].mean())) if self._has_prior.any() else 0
        self.scale = np.float32(np.clip(norm, *_NORM_RANGE) / norm if norm else 1)

    def plan_phases(self, epoch_count: int) -> list[Phase]:
        """Return a phase with the initial rows frozen and, unless `freeze`, one without."""
        if self.freeze:
            return [Phase(epoch_count, self._has_prior)]
        warm_up_epoch_count = -(-epoch_count // _EPOCHS_PER_WARM_UP_EPOCH)
        return [Phase(warm_up_epoch_count, self._has_prior), Phase(epoch_count)]

    def initialize_inputs(self, inputs: Float32Array) -> None:
        """Copy the initial rows to `inputs`, multiplied by `scale`."""
        np.multiply(self.rows, self.scale, out=inputs, where=self._has_prior[:, None])

    def interpolate_inputs(self, inputs: Float32Array) -> None:
        """Move each trained row toward its initial value, by the prior fraction of its count."""
        prior_counts = np.minimum(self.prior_counts, MAX_PRIOR_COUNT)
        fractions = prior_counts / (prior_counts + self.new_counts)
        prior_weights = (self._has_prior if self.freeze else fractions).astype(np.float32)
        for block in iter_row_blocks(inputs.shape):
            weight = prior_weights[block, None]
            inputs[block] = inputs[block] * ((1 - weight) / self.scale) + self.rows[block] * weight


class VocabularyUpdate:
    """Maps the `vocabulary` of a new corpus to the rows of the `initial` vectors."""

    def __init__(self, initial: Vectors, vocabulary: Vocabulary, freeze: bool) -> None:
        self._initial, self._vocabulary, self._freeze = initial, vocabulary, freeze
        get_row, words = initial.key_to_index.get, vocabulary.words
        self._exact_rows = np.array([get_row(word, -1) for word in words])
        self._source_rows = initial.indices(words)
        if vocabulary.tokenizer.kind != initial.tokenizer.kind:  # "paris" starts from "Paris".
            for index in np.flatnonzero(self._source_rows < 0).tolist():
                word = words[index]
                self._source_rows[index] = get_row(word.title(), get_row(word.upper(), -1))

    def create_warm_start(self) -> WarmStart:
        """Create a warm start with one row per word of the new corpus."""
        initial, source_rows = self._initial, self._source_rows
        rows = np.zeros((len(source_rows), initial.dim), np.float32)
        has_source = source_rows >= 0
        rows[has_source] = initial.matrix[source_rows[has_source]]
        counts = MAX_PRIOR_COUNT if initial.counts is None else initial.counts[source_rows]
        prior_counts = np.where(rows.any(axis=1), np.maximum(counts, 1.0), 0)
        new_counts = self._vocabulary.counts.astype(np.float64)
        return WarmStart(rows, prior_counts, new_counts, self._freeze)

    def merge_vectors(self, trained: Vectors) -> Vectors:
        """Merge `trained` into the initial vectors. If those have counts, sort by frequency."""
        initial, new_counts, is_new = self._initial, self._vocabulary.counts, self._exact_rows < 0
        indices = np.where(is_new, len(initial) + is_new.cumsum() - 1, self._exact_rows)
        words = [*initial.words, *(trained.words[row] for row in np.flatnonzero(is_new).tolist())]
        order, counts = np.arange(len(words)), None
        if initial.counts is not None:
            counts = np.pad(initial.counts, (0, int(is_new.sum())))
            counts[indices] += new_counts
            order = np.argsort(-counts, kind="stable")
        rows = np.argsort(order)
        matrix = np.empty((len(words), initial.dim), np.float32)
        matrix[rows[: len(initial)]] = initial.matrix
        updated: Any = is_new if self._freeze else slice(None)
        matrix[rows[indices[updated]]] = trained.matrix[updated]

        coverage = new_counts[self._source_rows >= 0].sum() / new_counts.sum()
        logger.info(
            f"Added {format_count(int(is_new.sum()), 'word')} to {len(initial):,}, of which "
            f"{(~is_new).sum():,} are in the text. The old vectors covered {coverage:.1%} of it."
        )
        return trained.replace_fields(
            words=[words[index] for index in order.tolist()],
            matrix=matrix,
            counts=None if counts is None else counts[order],
            copy=False,
        )


def create_vocabulary_update(run: TrainingRun[Any]) -> VocabularyUpdate | None:
    """Create the update of a window model's `run`, or return None if it has no `init`."""
    if run.initial_vectors is None:
        return None
    return VocabularyUpdate(run.initial_vectors, run.corpus.vocabulary, run.parameters.freeze)
