"""fastText: word2vec in which a word is the mean of its n-grams (Bojanowski et al. 2017)."""

from __future__ import annotations

import logging
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from natmal.embeddings.base import create_vectors
from natmal.embeddings.training.config import TrainingConfig, resolve_config
from natmal.embeddings.training.parameters import DefaultInt
from natmal.embeddings.training.run import TrainingRun
from natmal.embeddings.word2vec import WindowModel
from natmal.errors import SettingError
from natmal.parameters import (
    BOOLEAN,
    create_choice_constraint,
    create_integer_constraint,
    declare_parameter,
    document_parameters,
    format_parameter_name,
)
from natmal.utils.arrays import Float64Array
from natmal.vectors.formats.fasttext import JAMO_UNSUPPORTED_MESSAGE
from natmal.vectors.formats.registry import check_subword_support
from natmal.vectors.storage.subword_hashing import (
    HANGUL_SYLLABLES,
    MAX_BUCKET_COUNT,
    MAX_NGRAM_LENGTH,
    NgramHasher,
)
from natmal.vectors.storage.subwords import Subwords, compute_segment_sums
from natmal.vectors.vectors import Vectors

if TYPE_CHECKING:
    from natmal.text.vocabulary import Vocabulary

logger = logging.getLogger(__name__)

# Of the tokens. It exceeds the occasional Korean name in a text of another language.
_MIN_HANGUL_FRACTION = 0.01


@document_parameters
@dataclass(kw_only=True, eq=False)
class FastText(WindowModel):
    """Word vectors with character n-grams, which extend to unseen and misspelled words.

    Parameters
    ----------
    {parameters}

    Attributes
    ----------
    vectors : Vectors
        The trained vectors, with their n-grams. `wv` is gensim's name for them.
    losses : list of float
        The mean loss of each epoch.
    summary : str
        The number of tokens read and of words kept.

    Examples
    --------
    >>> FastText(min_count=1).fit(["the fat cat sat on the mat"]).vectors["cats"].shape
    (100,)
    """

    cbow: bool | None = declare_parameter(None, BOOLEAN, "train CBOW instead of skip-gram")
    min_n: int | None = declare_parameter(
        None,
        create_integer_constraint(1, MAX_NGRAM_LENGTH),
        "the shortest n-gram (default: 3, and 1 for Korean syllables)",
    )
    max_n: int | None = declare_parameter(
        None,
        create_integer_constraint(1, MAX_NGRAM_LENGTH),
        "the longest n-gram (default: 6, and 4 for Korean syllables)",
    )
    buckets: int = declare_parameter(
        DefaultInt(2_000_000),
        create_integer_constraint(1, MAX_BUCKET_COUNT),
        "the number of hash buckets for n-grams",
    )
    hangul: str | None = declare_parameter(
        None,
        create_choice_constraint("jamo", "syllables"),
        "the units of Korean n-grams: jamo or syllables "
        "(default: jamo, unless the output is in fastText's format)",
    )

    def validate_parameters(self) -> None:
        """Raise `SettingError` if a parameter, or a combination of parameters, is invalid."""
        super().validate_parameters()
        if self.min_n and self.max_n and self.min_n > self.max_n:
            raise SettingError(
                f"{format_parameter_name('min_n')} is {self.min_n}, and must not exceed "
                f"{format_parameter_name('max_n')}, which is {self.max_n}."
            )

    @property
    def _method_name(self) -> str:
        return "fasttext"

    def _resolve_parameters(
        self, initial_vectors: Vectors | None, output_format: str
    ) -> dict[str, Any]:
        values = super()._resolve_parameters(initial_vectors, output_format)
        if output_format == "fasttext":
            if values["hangul"] == "jamo":
                raise SettingError(JAMO_UNSUPPORTED_MESSAGE)
            values["hangul"] = "syllables"
        return values

    def _get_required_parameters(self, initial_vectors: Vectors) -> dict[str, Any]:
        values = super()._get_required_parameters(initial_vectors)
        if initial_vectors.subwords:
            values |= _serialize_ngrams(initial_vectors.subwords.ngrams)
        return values

    def _resolve_config(self, word_counts: Float64Array) -> TrainingConfig:
        return resolve_config(self, word_counts, cbow=bool(self.cbow), default_sample=1e-4)

    def _train(self, run: TrainingRun[Self]) -> Vectors:
        from natmal.embeddings.training.subword_layout import build_subword_layout
        from natmal.embeddings.training.warm_start import create_vocabulary_update

        vocabulary = run.corpus.vocabulary
        initial = run.initial_vectors.subwords if run.initial_vectors else None
        # Before training, so that an unsuitable format wastes no work.
        can_store_subwords = check_subword_support(run.output_format, initial)
        ngrams = initial.ngrams if initial else run.parameters._select_ngrams(vocabulary)
        trained_mask = initial.get_bucket_rows() >= 0 if initial else None
        layout = build_subword_layout(vocabulary, ngrams, trained_mask)
        warm_start = None
        if update := create_vocabulary_update(run):
            from natmal.embeddings.training import subword_warm_start  # It imports SciPy.

            word_start = update.create_warm_start()
            warm_start = subword_warm_start.create_subword_warm_start(word_start, layout, initial)

        inputs, settings = self._train_inputs(run, layout.composition, warm_start)

        offsets, rows, weights = layout.composition
        matrix = compute_segment_sums(inputs, rows, weights, np.diff(offsets))
        subwords = None
        if can_store_subwords and initial and warm_start:
            subwords = subword_warm_start.update_subwords(initial, layout, warm_start, inputs)
        elif can_store_subwords:
            subwords = Subwords(ngrams, inputs, layout.buckets, layout.bucket_rows)
        settings |= {"cbow": bool(run.parameters.cbow), **_serialize_ngrams(ngrams)}
        vectors = create_vectors(run, matrix, settings | {"method": "fasttext"}, subwords=subwords)
        return update.merge_vectors(vectors) if update else vectors

    def _select_ngrams(self, vocabulary: Vocabulary) -> NgramHasher:
        hangul_mask = np.fromiter(
            map(HANGUL_SYLLABLES.search, vocabulary.words), bool, len(vocabulary)
        )
        hangul_fraction = vocabulary.counts[hangul_mask].sum() / vocabulary.counts.sum()
        has_korean = bool(hangul_fraction >= _MIN_HANGUL_FRACTION)
        uses_jamo = has_korean if self.hangul is None else self.hangul == "jamo"
        # Most Korean words have two to four syllables, and a single syllable carries meaning.
        default_min, default_max = (1, 4) if hangul_fraction > 0.5 and not uses_jamo else (3, 6)
        min_n = self.min_n or min(default_min, self.max_n or default_min)
        max_n = self.max_n or max(default_max, min_n)
        if has_korean:
            unit = "jamo" if uses_jamo else "syllables"
            logger.info(f"Korean n-grams are {min_n} to {max_n} {unit}.")
        return NgramHasher(int(min_n), int(max_n), int(self.buckets), uses_jamo)


def _serialize_ngrams(ngrams: NgramHasher) -> dict[str, Any]:
    return {
        "min_n": ngrams.min_n,
        "max_n": ngrams.max_n,
        "buckets": ngrams.buckets,
        "hangul": "jamo" if ngrams.jamo else "syllables",
    }
