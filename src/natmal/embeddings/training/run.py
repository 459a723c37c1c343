"""The inputs of one call to `fit`: resolved parameters, the corpus and the checkpoint."""

from __future__ import annotations

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from natmal.embeddings.training.checkpoint import CheckpointManager, open_checkpoint
from natmal.embeddings.training.parameters import (
    CheckpointParameters,
    EmbeddingParameters,
    WindowParameters,
)
from natmal.embeddings.training.reading import ReadingParameters
from natmal.text.tokenizer import TOKENIZER_VERSION
from natmal.utils.formatting import format_count
from natmal.vectors.vectors import Vectors

if TYPE_CHECKING:
    from natmal.text.corpus import Corpus

logger = logging.getLogger(__name__)

type EpochCallback = Callable[[int, float], object]

# A tiny corpus has thousands of epochs. After this many, at most one per second is logged.
_ALWAYS_LOGGED_EPOCH_COUNT = 50


class LossHistory:
    """Records and logs the loss of each epoch, and passes it to the `on_epoch` callback."""

    def __init__(self, on_epoch: EpochCallback | None) -> None:
        self.losses: list[float] = []
        self._on_epoch, self._last_log_time = on_epoch, 0.0

    def record_epoch(self, loss: float, epoch_count: int) -> None:
        """Record the mean `loss` of the next of `epoch_count` epochs."""
        self.losses.append(loss)
        epoch, now = len(self.losses), time.monotonic()
        is_due = epoch <= _ALWAYS_LOGGED_EPOCH_COUNT or now - self._last_log_time >= 1
        if is_due or epoch == epoch_count:
            logger.info(f"Epoch {epoch} of {epoch_count}: loss {loss:.4f}")
            self._last_log_time = now
        if self._on_epoch is not None:
            self._on_epoch(epoch, loss)


@dataclass(frozen=True, eq=False)
class TrainingRun[P: EmbeddingParameters]:
    """Everything that a method needs to train.

    `parameters` is a copy of the model's, with those inherited from `initial_vectors` filled in.
    Every random choice comes from `rng`.
    """

    parameters: P
    corpus: Corpus
    rng: np.random.Generator
    initial_vectors: Vectors | None
    checkpoint: CheckpointManager | None
    history: LossHistory
    output_format: str


@contextmanager
def open_run[P: EmbeddingParameters](
    parameters: P,
    source: Any,
    *,
    method: str,
    initial_vectors: Vectors | None,
    history: LossHistory,
    output_format: str,
) -> Iterator[TrainingRun[P]]:
    """Open the checkpoint and read `source`. The lock and Ray's workers are released on exit."""
    with ExitStack() as resources:
        checkpoint = None
        if isinstance(parameters, CheckpointParameters) and parameters.checkpoint is not None:
            # Before the corpus, so that a conflicting checkpoint fails without a long wait.
            checkpoint = resources.enter_context(open_checkpoint(parameters, method))
        if checkpoint and initial_vectors is not None:
            description = f"{len(initial_vectors):,} words of {initial_vectors.dim} dimensions"
            checkpoint.check_input(
                "init", description, initial_vectors.words, initial_vectors.matrix
            )
        tokenizer_version = checkpoint.tokenizer_version if checkpoint else TOKENIZER_VERSION
        corpus = _read_corpus(source, parameters, initial_vectors, tokenizer_version, resources)
        if checkpoint:
            _check_checkpoint_corpus(checkpoint, corpus)
        rng = np.random.default_rng(checkpoint.entropy if checkpoint else parameters.seed)
        yield TrainingRun(
            parameters, corpus, rng, initial_vectors, checkpoint, history, output_format
        )


def _read_corpus(
    source: Any,
    parameters: EmbeddingParameters,
    initial_vectors: Vectors | None,
    tokenizer_version: int,
    resources: ExitStack,
) -> Corpus:
    from natmal.text.corpus import Corpus

    reading = ReadingParameters(parameters, initial_vectors, tokenizer_version)
    retained_words = initial_vectors.key_to_index if initial_vectors else ()
    if isinstance(parameters, WindowParameters) and parameters.ray is not None:
        from natmal.embeddings.training.backends.ray.sharded_corpus import read_corpus_on_cluster

        return resources.enter_context(
            read_corpus_on_cluster(
                source, reading, retained_words, parameters.ray, parameters.workers
            )
        )
    return Corpus.read(source, reading, known_words=retained_words)


def _check_checkpoint_corpus(checkpoint: CheckpointManager, corpus: Corpus) -> None:
    vocabulary = corpus.vocabulary
    sizes = f"{format_count(corpus.token_count, 'token')}, {format_count(len(vocabulary), 'word')}"
    checkpoint.check_input(
        "corpus",
        f"{corpus.name} ({sizes})",
        vocabulary.words,
        vocabulary.counts,
        corpus.fingerprint_data,
    )
