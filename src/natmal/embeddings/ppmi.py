"""PPMI: the SVD of the positive pointwise mutual information of words (Levy et al. 2015)."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from natmal.embeddings.base import EmbeddingModel, create_vectors
from natmal.embeddings.training.reading import check_context_fraction
from natmal.embeddings.training.run import TrainingRun
from natmal.embeddings.training.trainer import check_memory
from natmal.errors import TrainingError
from natmal.parameters import (
    create_integer_constraint,
    declare_parameter,
    document_parameters,
    format_parameter_name,
)
from natmal.utils.arrays import Float64Array
from natmal.utils.parallel import map_jobs
from natmal.utils.resources import get_memory_limit, resolve_thread_count
from natmal.vectors.vectors import Vectors

if TYPE_CHECKING:
    from natmal.text.corpus import Corpus

_CONTEXT_SMOOTHING_EXPONENT = 0.75  # Without it, rare contexts have the highest scores.


@document_parameters
@dataclass(kw_only=True, eq=False)
class PPMI(EmbeddingModel):
    """Word vectors from co-occurrence counts alone, with no learning rate or epochs.

    Parameters
    ----------
    {parameters}

    Attributes
    ----------
    vectors : Vectors
        The trained vectors. `wv` is gensim's name for them.
    summary : str
        The number of tokens read and of words kept.

    Examples
    --------
    >>> PPMI(dim=2, min_count=1).fit(["the fat cat sat on the mat"]).vectors["cat"].shape
    (2,)
    """

    window: int = declare_parameter(
        10, create_integer_constraint(1, 1_000_000), "the number of context words on each side"
    )

    @property
    def _method_name(self) -> str:
        return "ppmi"

    def _train(self, run: TrainingRun[Self]) -> Vectors:
        from natmal.features import svd

        word_count, dim = len(run.corpus.vocabulary), int(run.parameters.dim)
        window, thread_count = run.parameters.window, resolve_thread_count(run.parameters.threads)
        check_memory(svd_bytes := svd.estimate_memory(word_count, dim), word_count, dim)
        check_context_fraction(run.corpus)
        stripes = _count_pairs(run.corpus, window, get_memory_limit() - svd_bytes, thread_count)
        stride = len(stripes)
        row_sums = np.empty(word_count)
        for block, stripe in enumerate(stripes):
            row_sums[block::stride] = stripe.sum(axis=1)
        context_probabilities = row_sums**_CONTEXT_SMOOTHING_EXPONENT
        context_probabilities /= context_probabilities.sum()

        def score_stripe(block: int) -> None:
            stripes[block] = _compute_ppmi(
                stripes[block], row_sums[block::stride], context_probabilities
            )

        map_jobs(score_stripe, range(stride), thread_count)
        if not any(stripe.nnz for stripe in stripes):
            raise TrainingError(
                "No two words co-occur more often than by chance, so every PPMI value is 0. Use "
                f"more text, or lower {format_parameter_name('window')}."
            )
        singular_values, components = svd.compute_svd(stripes, dim, run.rng, thread_count)
        # M V equals U S, and the word vectors are U times the square root of S.
        components /= np.sqrt(np.where(singular_values, singular_values, 1))
        matrix = np.empty((word_count, dim), np.float32)

        def project_stripe(block: int) -> None:
            matrix[block::stride] = stripes[block] @ components

        map_jobs(project_stripe, range(stride), thread_count)
        return create_vectors(run, matrix, {"window": window, "method": "ppmi"})


def _count_pairs(corpus: Corpus, window: int, budget_bytes: int, thread_count: int) -> list[Any]:
    """Return the stripes of the counts. The SVD needs all of them within `budget_bytes`."""
    from natmal.features.cooccurrence import CooccurrenceCounter
    from natmal.io.array_store import SpillableArrayStore

    counter = CooccurrenceCounter(
        corpus.ids, len(corpus.vocabulary), int(window), lower_triangle=False
    )

    def check_stripe(_block: int, stripe: Any) -> Any:
        required_bytes = 8 * stripe.nnz * counter.block_count  # Stripes have about equal sizes.
        if required_bytes > budget_bytes:
            raise TrainingError(
                f"The counts need about {required_bytes / 1e9:,.1f} GB of memory, and there is "
                f"{budget_bytes / 1e9:,.1f} GB for them. Lower {format_parameter_name('window')} "
                f"or {format_parameter_name('max_vocab')}, or use GloVe, which keeps its counts "
                "on disk."
            )
        return stripe

    with SpillableArrayStore(budget_bytes / 4) as store:
        return counter.count_pairs(check_stripe, store, thread_count)


def _compute_ppmi(counts: Any, row_sums: Float64Array, context_probabilities: Float64Array) -> Any:
    """Return max(0, log(p(context | word) / p(context))). The CSR `counts` are overwritten."""
    expected = np.repeat(row_sums.astype(np.float32), np.diff(counts.indptr))
    expected *= context_probabilities.astype(np.float32)[counts.indices]
    np.log(np.maximum(counts.data / expected, 1), out=counts.data)
    counts.eliminate_zeros()
    return counts.copy()  # The copy releases the memory of the eliminated zeros.
