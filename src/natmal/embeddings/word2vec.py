"""word2vec: learn word vectors by predicting each word from its context (Mikolov et al. 2013)."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from natmal.embeddings.base import EmbeddingModel, create_vectors
from natmal.embeddings.training.config import TrainingConfig, inherit_parameters, resolve_config
from natmal.embeddings.training.epoch_runner import EpochRunner
from natmal.embeddings.training.parameters import DefaultStr, WindowParameters
from natmal.embeddings.training.reading import check_context_fraction
from natmal.embeddings.training.run import TrainingRun
from natmal.embeddings.training.scheduler import Phase, TrainingScheduler, limit_thread_count
from natmal.embeddings.training.trainer import CHUNK_TOKEN_COUNT
from natmal.errors import SettingError
from natmal.parameters import (
    create_choice_constraint,
    create_integer_constraint,
    declare_parameter,
    document_parameters,
)
from natmal.utils.arrays import Float32Array, Float64Array, iter_row_blocks
from natmal.vectors import search
from natmal.vectors.validation import resolve_vectors
from natmal.vectors.vectors import Neighbors, Vectors

if TYPE_CHECKING:
    from natmal.embeddings.training.warm_start import WarmStart
    from natmal.kernels.subword_buffer import SubwordComposition


@dataclass(kw_only=True, eq=False)
class WindowModel(WindowParameters, EmbeddingModel):
    """Skip-gram and CBOW, whether a word's input is one row or the mean of several."""

    def predict_word(self, context: str | Iterable[str], topn: int = 10) -> Neighbors:
        """Return the most probable words for a blank, given the words around it.

        Parameters
        ----------
        context : str or iterable of str
            The surrounding words, as a text or as tokens. Their order is ignored.
        topn : int, default=10
            The maximum number of words to return.

        Returns
        -------
        list of (str, float)
            Words and their probabilities, in descending order of probability.

        Raises
        ------
        UnknownWordError
            If a context word has no vector.
        """
        create_integer_constraint(0).check("topn", topn)
        vectors = self.vectors
        if isinstance(context, str):
            context = next(vectors.tokenizer.tokenize([context]))
        if not (context_words := list(context)):
            raise SettingError("context must contain at least one word.")
        probabilities = self._predictor.compute_probabilities(vectors[context_words], vectors)
        indices = search.select_top_k(probabilities, topn)[0].tolist()
        return [(self._predictor.words[index], float(probabilities[index])) for index in indices]

    def predict_context(self, word: str, topn: int = 10) -> Neighbors:
        """Return the most probable words in the context of `word`.

        Parameters
        ----------
        word : str
            The center word.
        topn : int, default=10
            The maximum number of words to return.

        Returns
        -------
        list of (str, float)
            Words and their probabilities, in descending order of probability.
        """
        return self.predict_word([word], topn)

    @abstractmethod
    def _resolve_config(self, word_counts: Float64Array) -> TrainingConfig: ...

    def _load_initial_vectors(self) -> Vectors | None:
        return None if self.init is None else resolve_vectors(self.init)

    def _resolve_parameters(
        self, initial_vectors: Vectors | None, output_format: str
    ) -> dict[str, Any]:
        if initial_vectors is None:
            return self.get_params()
        required_values = self._get_required_parameters(initial_vectors)
        return inherit_parameters(self.get_params(), initial_vectors, required_values)

    def _get_required_parameters(self, initial_vectors: Vectors) -> dict[str, Any]:
        """Return the parameters that must equal those of `initial_vectors`."""
        return {"dim": initial_vectors.dim}

    def _train_inputs(
        self,
        run: TrainingRun[Self],
        composition: SubwordComposition | None = None,
        warm_start: WarmStart | None = None,
    ) -> tuple[Float32Array, dict[str, Any]]:
        """Return the trained input matrix, and the settings to store with it."""
        from natmal.embeddings.predictor import Predictor
        from natmal.embeddings.training.backends.factory import create_trainer
        from natmal.embeddings.training.losses import create_loss
        from natmal.embeddings.training.mean_rescaling import rescale_mean_direction
        from natmal.kernels.context_windows import create_chunked_corpus, estimate_context_size

        corpus, id_count = run.corpus, len(run.corpus.ids)
        counts = corpus.vocabulary.counts.astype(np.float64)
        config = run.parameters._resolve_config(counts)
        check_context_fraction(corpus, is_sharded=config.is_distributed)

        keep_probabilities = compute_keep_probabilities(counts, config.sample)
        update_rates = keep_probabilities * counts / id_count
        frequencies = update_rates / update_rates.sum()
        loss = create_loss(config, frequencies, counts)
        window = config.window, config.fixed_window
        text = create_chunked_corpus(
            corpus.ids, int(counts.sum()), keep_probabilities, CHUNK_TOKEN_COUNT, *window
        )

        trainer = create_trainer(config, corpus, text, update_rates, loss, composition)
        weights = trainer.get_weights()
        initialize_weights(weights.inputs, run.rng)
        if warm_start:
            warm_start.initialize_inputs(weights.inputs)
        trainer.set_weights(weights)

        phases = warm_start.plan_phases(config.epochs) if warm_start else [Phase(config.epochs)]
        schedule = TrainingScheduler(
            trainer, id_count, phases, config.lr, loss.initial_loss, run.rng
        )
        schedule.run(EpochRunner(run.checkpoint), corpus.token_count, run.history.record_epoch)

        inputs, outputs = trainer.get_weights()
        thread_count = limit_thread_count(id_count, config.thread_count, config.epochs)
        if warm_start:
            warm_start.interpolate_inputs(inputs)
            outputs *= warm_start.scale
        elif config.loss == "negative" and (config.is_distributed or thread_count > 2):
            rescale_mean_direction(inputs, outputs, composition)
        self._predictor = Predictor(
            words=corpus.vocabulary.words,
            loss=loss,
            outputs=outputs,
            keep_probabilities=keep_probabilities,
            frequencies=frequencies,
            cbow=config.cbow,
            mean_context_size=estimate_context_size(text),
        )
        return inputs, _serialize_config(config, freeze=run.parameters.freeze)


@document_parameters
@dataclass(kw_only=True, eq=False)
class Word2Vec(WindowModel):
    """Skip-gram or CBOW word vectors.

    Parameters
    ----------
    {parameters}

    Attributes
    ----------
    vectors : Vectors
        The trained vectors. `wv` is gensim's name for them.
    losses : list of float
        The mean loss of each epoch.
    summary : str
        The number of tokens read and of words kept.

    Examples
    --------
    >>> model = Word2Vec(method="cbow", min_count=1).fit(["the fat cat sat on the mat"])
    >>> model.vectors["cat"].shape
    (100,)
    """

    method: str = declare_parameter(
        DefaultStr("skipgram"), create_choice_constraint("skipgram", "cbow"), "skipgram or cbow"
    )

    @property
    def _method_name(self) -> str:
        return self.method

    def _resolve_config(self, word_counts: Float64Array) -> TrainingConfig:
        cbow = self.method == "cbow"
        return resolve_config(self, word_counts, cbow=cbow, default_sample=1e-4 if cbow else 3e-4)

    def _train(self, run: TrainingRun[Self]) -> Vectors:
        from natmal.embeddings.training.warm_start import create_vocabulary_update

        update = create_vocabulary_update(run)
        warm_start = update.create_warm_start() if update else None
        inputs, settings = self._train_inputs(run, warm_start=warm_start)
        vectors = create_vectors(run, inputs, settings | {"method": run.parameters.method})
        return update.merge_vectors(vectors) if update else vectors


def compute_keep_probabilities(counts: Float64Array, sample: float) -> Float64Array:
    """Return each word's probability of surviving subsampling, by word2vec.c's formula."""
    ratios = sample * counts.sum() / counts
    probabilities: Float64Array = (
        np.minimum(np.sqrt(ratios) + ratios, 1) if sample else np.ones_like(counts)
    )
    return probabilities


def initialize_weights(matrix: Float32Array, rng: np.random.Generator) -> None:
    """Fill `matrix` with uniform random numbers between -1 / dim and 1 / dim."""
    for block in iter_row_blocks(matrix.shape):
        matrix[block] = (rng.random(matrix[block].shape, np.float32) - 0.5) * (2 / matrix.shape[1])


def _serialize_config(config: TrainingConfig, *, freeze: bool) -> dict[str, Any]:
    uses_negatives = config.loss == "negative"
    return {
        "freeze": freeze,
        "window": config.window,
        "fixed_window": config.fixed_window,
        "epochs": config.epochs,
        "lr": config.lr,
        "sample": config.sample,
        "loss": config.loss,
        "negative": config.negative if uses_negatives else None,
        "ns_exponent": config.ns_exponent if uses_negatives else None,
    }
