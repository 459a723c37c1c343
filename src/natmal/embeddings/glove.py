"""GloVe: fit dot products to the logarithms of co-occurrence counts (Pennington et al. 2014)."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Self

from natmal.embeddings.base import EmbeddingModel, create_vectors
from natmal.embeddings.training.epoch_runner import EpochRunner
from natmal.embeddings.training.parameters import CheckpointParameters
from natmal.embeddings.training.reading import check_context_fraction
from natmal.embeddings.training.run import TrainingRun
from natmal.embeddings.training.trainer import check_memory
from natmal.kernels.memory_layout import get_padded_width
from natmal.parameters import (
    create_float_constraint,
    create_integer_constraint,
    declare_parameter,
    document_parameters,
)
from natmal.utils.progress import show_progress
from natmal.utils.resources import get_memory_limit, resolve_thread_count
from natmal.vectors.vectors import Vectors


@document_parameters
@dataclass(kw_only=True, eq=False)
class GloVe(CheckpointParameters, EmbeddingModel):
    """GloVe word vectors.

    Parameters
    ----------
    {parameters}

    Attributes
    ----------
    vectors : Vectors
        The sum of each word's vector and context vector. `wv` is gensim's name for them.
    losses : list of float
        The weighted mean squared error of each epoch.
    summary : str
        The number of tokens read and of words kept.

    Examples
    --------
    >>> GloVe(dim=8, min_count=1).fit(["the fat cat sat on the mat"]).vectors["cat"].shape
    (8,)
    """

    window: int = declare_parameter(
        15, create_integer_constraint(1, 1_000_000), "the number of context words on each side"
    )
    epochs: int | None = declare_parameter(
        None,
        create_integer_constraint(1),
        "passes over the counts (default: 15, and up to 50 for a small corpus)",
    )
    lr: float = declare_parameter(
        0.2, create_float_constraint(1e-6, 1), "AdaGrad's initial learning rate"
    )
    x_max: float = declare_parameter(
        10.0, create_float_constraint(1e-3, 1e9), "the count from which a pair has the full weight"
    )
    alpha: float = declare_parameter(
        0.75, create_float_constraint(0, 2), "a rarer pair's weight is count / x-max to this power"
    )
    memory: float | None = declare_parameter(
        None,
        create_float_constraint(0, 1e6),
        "the GB of counts to keep in memory; the rest spill to a temporary file "
        "(default: a quarter of the machine's)",
    )

    @property
    def _method_name(self) -> str:
        return "glove"

    def _train(self, run: TrainingRun[Self]) -> Vectors:
        from natmal.embeddings.training.backends.glove import (
            GloveConfig,
            TileTrainer,
            create_tile_row,
        )
        from natmal.features.cooccurrence import CooccurrenceCounter
        from natmal.io.array_store import SpillableArrayStore
        from natmal.kernels.glove import build_objective_table

        parameters, ids = run.parameters, run.corpus.ids
        word_count, dim = len(run.corpus.vocabulary), int(parameters.dim)
        thread_count = resolve_thread_count(parameters.threads)
        check_memory(4 * word_count * (2 * get_padded_width(dim) + dim), word_count, dim)
        check_context_fraction(run.corpus)
        epoch_count = parameters.epochs or min(max(round(2e4 / math.sqrt(len(ids))), 15), 50)
        objective_table = build_objective_table(parameters.x_max, parameters.alpha)
        config = GloveConfig(dim, epoch_count, float(parameters.lr), objective_table, thread_count)
        budget = get_memory_limit() / 4 if parameters.memory is None else parameters.memory * 1e9

        counter = CooccurrenceCounter(ids, word_count, int(parameters.window), lower_triangle=True)
        seeds = run.rng.integers(1 << 62, size=counter.block_count)
        runner = EpochRunner(run.checkpoint)
        with SpillableArrayStore(budget) as store:
            tiles = counter.count_pairs(
                lambda block, stripe: create_tile_row(
                    stripe, counter.block_count, seeds[block], store
                ),
                store,
                thread_count,
            )
            total = epoch_count * sum(row.offsets[-1] for row in tiles) * runner.remaining_fraction
            with show_progress("Training", total, "pairs") as advance:
                trainer = TileTrainer(tiles, word_count, config, run.rng, advance)
                runner.run(
                    trainer,
                    epoch_count,
                    lambda _, loss, weight: run.history.record_epoch(loss / weight, epoch_count),
                )
        del tiles
        settings = {
            "window": parameters.window,
            "epochs": epoch_count,
            "lr": parameters.lr,
            "x_max": parameters.x_max,
            "alpha": parameters.alpha,
            "method": "glove",
        }
        return create_vectors(run, trainer.compute_word_vectors(), settings)
