"""The base class of all embedding models: read a corpus, train on it, and expose `Vectors`."""

from __future__ import annotations

import logging
import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path
from typing import Any, Self, cast

from natmal.base import BaseEstimator, accept_keyword_aliases
from natmal.embeddings.gensim_keywords import check_constructor_call
from natmal.embeddings.training.parameters import EmbeddingParameters, unwrap_default
from natmal.embeddings.training.run import EpochCallback, LossHistory, TrainingRun, open_run
from natmal.embeddings.training.trainer import create_divergence_error
from natmal.errors import NotFittedError, TrainingError
from natmal.io.files import PathLike
from natmal.parameters import convert_numpy_scalars, create_choice_constraint, format_parameter_name
from natmal.utils.arrays import Matrix
from natmal.vectors.formats import registry
from natmal.vectors.storage.subwords import Subwords
from natmal.vectors.storage.vector_data import DistinctWords, LsaParameters
from natmal.vectors.vectors import Vectors

logger = logging.getLogger(__name__)


@dataclass(kw_only=True, eq=False)
class EmbeddingModel(BaseEstimator, EmbeddingParameters, ABC):
    """A model that learns word vectors. A subclass declares its parameters and `_train`."""

    _vectors = cast(Vectors | None, None)
    token_count = 0
    summary = ""

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        check_constructor_call(cls.__name__, [field.name for field in fields(cls)], args, kwargs)
        return super().__new__(cls)

    @accept_keyword_aliases(X="corpus")
    def fit(
        self,
        corpus: Any,
        y: Any = None,
        *,
        on_epoch: EpochCallback | None = None,
        output_format: str = "safetensors",
    ) -> Self:
        """Train word vectors on a corpus.

        Parameters
        ----------
        corpus : path-like or iterable
            A path, a data frame, or an iterable of paths, texts or token lists. Also `X`.
        y : object, optional
            Labels from a scikit-learn pipeline, which are ignored. A callable is `on_epoch`.
        on_epoch : callable, optional
            Called as ``on_epoch(epoch, loss)`` after each epoch. Epochs count from 1.
        output_format : str, default="safetensors"
            The format that the vectors will be saved in. Words that it cannot store are rejected
            before training, and fastText chooses n-grams that it can store.

        Returns
        -------
        self
            The fitted model.

        Raises
        ------
        SettingError
            If a parameter is invalid, or conflicts with `init` or the checkpoint.
        InputError
            If the corpus cannot be read or has no words.
        TrainingError
            If there is nothing to learn, the model exceeds the memory, or training diverges.
        """
        self.validate_parameters()
        create_choice_constraint(*registry.WRITERS).check("format", output_format)
        initial_vectors = self._load_initial_vectors()
        parameters = type(self)(**self._resolve_parameters(initial_vectors, output_format))
        parameters.validate_parameters()
        history = LossHistory(y if callable(y) else on_epoch)
        with open_run(
            parameters,
            corpus,
            method=parameters._method_name,
            initial_vectors=initial_vectors,
            history=history,
            output_format=output_format,
        ) as run:
            self._check_vocabulary(run)
            self._vectors, self.losses = None, history.losses
            self._vectors = self._train(run)
        self.token_count, self.summary = run.corpus.token_count, run.corpus.format_summary()
        logger.info(self.summary)
        return self

    @accept_keyword_aliases(X="texts")
    def transform(self, texts: Iterable[Any] | Path) -> Matrix:
        """Return the mean word vector of each text, as `Vectors.embed` does.

        Parameters
        ----------
        texts : iterable or pathlib.Path
            Texts, token lists, a data frame, or a file with a text per line or row. Also `X`.

        Returns
        -------
        ndarray of shape (n_texts, dim)
            One row per text. A text with no known word gives zeros.

        Raises
        ------
        NotFittedError
            If `fit` has not been called.
        """
        from natmal.text.text_batch import TextBatch

        return self.vectors.embed(TextBatch.from_source(texts, self).items)

    @accept_keyword_aliases(X="corpus")
    def fit_transform(self, corpus: Any, y: Any = None, **fit_params: Any) -> Matrix:
        """Train on a corpus, and return `transform` of its texts.

        Parameters
        ----------
        corpus : path-like or iterable
            As for `fit`. A file is read twice. Also `X`.
        y : object, optional
            Ignored.
        **fit_params
            The keywords of `fit`.

        Returns
        -------
        ndarray of shape (n_texts, dim)
            One row per text.
        """
        if isinstance(corpus, Iterator):
            corpus = list(corpus)
        self.fit(corpus, y, **fit_params)
        return self.transform(Path(corpus) if isinstance(corpus, str) else corpus)

    @property
    def vectors(self) -> Vectors:
        """The trained `Vectors`. Raises `NotFittedError` before `fit`."""
        if self._vectors is None:
            raise NotFittedError("This model has no vectors yet. Call fit first.")
        return self._vectors

    wv = vectors  # gensim's name

    @cached_property
    def losses(self) -> list[float]:
        """The mean loss of each epoch. It is empty before `fit`, and for LSA and PPMI."""
        return []

    def save(self, path: PathLike, format: str | None = None, *, dtype: str = "float32") -> None:
        """Save the vectors with their tokenizer and settings, for `Vectors.load`.

        Parameters
        ----------
        path : path-like
            The file to write, atomically.
        format : str, optional
            The file format. By default, the extension of `path` selects it.
        dtype : {"float32", "float16", "int8"}, default="float32"
            The stored precision, in natmal's own format.
        """
        self.vectors.save(path, format, dtype=dtype)

    def __sklearn_is_fitted__(self) -> bool:
        return self._vectors is not None

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import TransformerTags

        tags = super().__sklearn_tags__()
        tags.transformer_tags = TransformerTags(preserves_dtype=[])
        return tags

    @property
    @abstractmethod
    def _method_name(self) -> str:
        """The value of `--method` for this model, which files store."""

    @abstractmethod
    def _train(self, run: TrainingRun[Self]) -> Vectors:
        """Run the algorithm, with the parameters of `run` rather than those of `self`."""

    def _load_initial_vectors(self) -> Vectors | None:
        return None

    def _resolve_parameters(
        self, initial_vectors: Vectors | None, output_format: str
    ) -> dict[str, Any]:
        """Return the parameters for a run, before its corpus is read."""
        return self.get_params()

    def _check_vocabulary(self, run: TrainingRun[Self]) -> None:
        from natmal.text.script_detection import suggest_morphemes

        vocabulary = run.corpus.vocabulary
        if len(vocabulary) == 1:
            raise TrainingError(
                f"Only one word, {vocabulary.words[0]!r}, is in the vocabulary, and training needs "
                f"two. Lower {format_parameter_name('min_count')}, or use more text."
            )
        registry.check_keys(run.output_format, vocabulary.words)
        # n-grams already handle Korean particles, and `init` fixes the tokenizer.
        can_use_morphemes = self._method_name != "fasttext" and run.initial_vectors is None
        if run.corpus.tokenizer.kind == "words" and can_use_morphemes:
            suggest_morphemes(vocabulary)


def create_vectors(
    run: TrainingRun[Any],
    matrix: Any,
    settings: dict[str, Any],
    *,
    subwords: Subwords | None = None,
    lsa_parameters: LsaParameters | None = None,
) -> Vectors:
    """Wrap a trained `matrix`. `settings` are the method's own stored keys."""
    if not math.isfinite(matrix.min()) or not math.isfinite(matrix.max()):
        raise create_divergence_error(settings.get("lr"))
    parameters, corpus = run.parameters, run.corpus
    settings = {
        "min_count": parameters.min_count,
        "max_vocab": parameters.max_vocab,
        "dim": parameters.dim,
        "seed": parameters.seed,
        **settings,
        "tokens": corpus.token_count,
        "losses": list(run.history.losses),
    }
    return Vectors(
        DistinctWords(corpus.vocabulary.words),
        matrix,
        counts=corpus.vocabulary.counts,
        tokenizer=corpus.tokenizer,
        settings={key: unwrap_default(v) for key, v in convert_numpy_scalars(settings).items()},
        subwords=subwords,
        latent=lsa_parameters,
        copy=False,
    )
