"""`BagOfWords`, which converts texts to a sparse matrix of word and character n-grams."""

from dataclasses import dataclass
from functools import cached_property
from numbers import Integral
from pathlib import Path
from typing import Any, Self, cast

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from natmal.base import BaseEstimator, accept_keyword_aliases
from natmal.errors import NotFittedError, SettingError
from natmal.features.extractor import FEATURE_KINDS, FeatureExtractor
from natmal.features.ngram_vectorizer import NGramLimits, count_document_frequencies
from natmal.features.term_counts import CsrMatrix, stack_horizontally
from natmal.features.tfidf import apply_tfidf, compute_idf
from natmal.parameters import (
    Constraint,
    create_choice_constraint,
    create_float_constraint,
    create_integer_constraint,
    declare_parameter,
)
from natmal.text.text_batch import TextBatch
from natmal.text.tokenizer_config import TokenizerParameters
from natmal.utils.arrays import Float64Array
from natmal.utils.resources import resolve_thread_count

type NGramRange = int | tuple[int, int]

_MAX_NGRAM_LENGTH = 16


def _is_ngram_range(value: Any) -> bool:
    if isinstance(value, tuple | list) and len(value) == 2:
        is_length = create_integer_constraint(1, _MAX_NGRAM_LENGTH).accepts
        return all(map(is_length, value)) and value[0] <= value[1]
    return create_integer_constraint(0, _MAX_NGRAM_LENGTH).accepts(value)


_NGRAM_RANGE = Constraint(
    f"a maximum length from 0 to {_MAX_NGRAM_LENGTH}, or a range such as (2, 4)", _is_ngram_range
)
_DOCUMENT_FREQUENCY = Constraint(
    "an integer number of texts, or a fraction from 0.0 to 1.0",
    lambda value: (
        create_integer_constraint(1).accepts(value) or create_float_constraint(0, 1).accepts(value)
    ),
)


@dataclass(kw_only=True, eq=False, repr=False)
class BagOfWords(BaseEstimator, TokenizerParameters):
    """A scikit-learn transformer from texts to a sparse matrix of n-gram counts.

    The columns are the word n-grams in lexicographic order, then the character n-grams.

    Parameters
    ----------
    tokenizer : {"words", "space", "kiwi"} or callable, default="words"
        How texts are split: as raw text, at whitespace, into Korean morphemes, or by a function.
    stop_words : path-like, collection of str or None, default=None
        Words to drop before word n-grams are formed, or a file of them.
    pos : str, sequence of str or None, default=None
        For "kiwi": keep only the tags that start with one of these, such as "NNG,NNP,V".
    user_dictionary : path-like or None, default=None
        For "kiwi": a file of words not to split.
    threads : int, default=-1
        The number of threads. -1 uses all cores.
    weighting : {"count", "binary", "tfidf"}, default="count"
        The value of an entry. "tfidf" normalizes the word and character blocks separately.
    word_ngrams : int or (int, int), default=1
        The maximum length of word n-grams, or the minimum and maximum. 0 disables them.
    char_ngrams : int or (int, int), default=0
        The same for character n-grams.
    min_df : int or float, default=1
        Exclude n-grams that are in fewer texts. A float is a fraction of the texts.
    max_df : int or float, default=1.0
        Exclude n-grams that are in more texts. A float is a fraction of the texts.

    Attributes
    ----------
    vocabulary_ : dict of str to int
        The column of each n-gram.

    Examples
    --------
    >>> vectorizer = BagOfWords()
    >>> vectorizer.fit_transform(["I saw it, I did."]).toarray().tolist()
    [[1, 2, 1, 1]]
    >>> vectorizer.get_feature_names_out().tolist()
    ['did', 'i', 'it', 'saw']
    """

    weighting: str = declare_parameter(
        "count", create_choice_constraint("count", "binary", "tfidf"), "the value of an entry"
    )
    word_ngrams: NGramRange = declare_parameter(
        1, _NGRAM_RANGE, "the maximum length of word n-grams; 0 disables them"
    )
    char_ngrams: NGramRange = declare_parameter(
        0, _NGRAM_RANGE, "the maximum length of character n-grams; 0 disables them"
    )
    min_df: float = declare_parameter(
        1, _DOCUMENT_FREQUENCY, "exclude n-grams that are in fewer texts"
    )
    max_df: float = declare_parameter(
        1.0, _DOCUMENT_FREQUENCY, "exclude n-grams that are in more texts"
    )

    _extractor = cast(FeatureExtractor | None, None)
    _block_idfs = cast(list[Float64Array] | None, None)

    def validate_parameters(self) -> None:
        """Raise `SettingError` if a parameter is invalid or both n-gram lengths are 0."""
        super().validate_parameters()
        if not (self.word_ngrams or self.char_ngrams):
            raise SettingError("word_ngrams and char_ngrams cannot both be 0.")

    @accept_keyword_aliases(X="texts")
    def fit(self, texts: Any, y: object = None) -> Self:
        """Learn the n-grams of texts.

        Parameters
        ----------
        texts : iterable of str or of token lists, path-like or data frame
            The texts. A path or data frame is read as a corpus. `X` is an alias.
        y : object, default=None
            Ignored.

        Returns
        -------
        self
            The fitted transformer.

        Raises
        ------
        InputError
            If the texts cannot be read, or no n-gram satisfies the limits.
        SettingError
            If a parameter is invalid.
        """
        self._fit_counts(texts)
        return self

    @accept_keyword_aliases(X="texts")
    def fit_transform(self, texts: Any, y: object = None) -> csr_array:
        """Learn the n-grams of texts and return their matrix, in one pass.

        Parameters
        ----------
        texts : iterable of str or of token lists, path-like or data frame
            The texts. A path or data frame is read as a corpus. `X` is an alias.
        y : object, default=None
            Ignored.

        Returns
        -------
        scipy.sparse.csr_array of shape (text_count, feature_count)
            The entries are float64 for "tfidf", and int32 otherwise.

        Raises
        ------
        InputError
            If the texts cannot be read, or no n-gram satisfies the limits.
        SettingError
            If a parameter is invalid.
        """
        return self._apply_weighting(self._fit_counts(texts))

    @accept_keyword_aliases(X="texts")
    def transform(self, texts: Any) -> csr_array:
        """Return the matrix of texts. N-grams that `fit` did not learn are ignored.

        Parameters
        ----------
        texts : iterable of str or of token lists, pathlib.Path or data frame
            The texts. A path or data frame is read as a corpus. `X` is an alias.

        Returns
        -------
        scipy.sparse.csr_array of shape (text_count, feature_count)
            The entries are float64 for "tfidf", and int32 otherwise.

        Raises
        ------
        NotFittedError
            If `fit` has not been called.
        """
        extractor, thread_count = self._get_extractor(), resolve_thread_count(self.threads)
        return self._apply_weighting(
            extractor.transform(TextBatch.from_source(texts), thread_count)
        )

    def get_feature_names_out(self, input_features: object = None) -> NDArray[Any]:
        """Return the n-gram of each column.

        Parameters
        ----------
        input_features : object, default=None
            Ignored.

        Returns
        -------
        ndarray of str objects
            The n-grams. If there are word n-grams too, character n-grams are in brackets: [ing].

        Raises
        ------
        NotFittedError
            If `fit` has not been called.
        """
        blocks, names = self._get_extractor().blocks, []
        for kind, vectorizer in blocks.items():
            prefix, suffix = (
                FEATURE_KINDS[kind].name_format.split("{}") if len(blocks) > 1 else ("", "")
            )
            names.append(
                prefix + vectorizer.get_feature_names(np.arange(vectorizer.column_count)) + suffix
            )
        return np.concatenate(names)

    @cached_property
    def vocabulary_(self) -> dict[str, int]:
        """The column of each n-gram."""
        return {name: column for column, name in enumerate(self.get_feature_names_out())}

    def __sklearn_is_fitted__(self) -> bool:
        return self._extractor is not None

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import TransformerTags

        tags = super().__sklearn_tags__()
        tags.transformer_tags = TransformerTags(preserves_dtype=[])
        return tags

    def _get_extractor(self) -> FeatureExtractor:
        if self._extractor is None:
            raise NotFittedError("This BagOfWords is not fitted. Call fit first.")
        return self._extractor

    def _fit_counts(self, source: Any) -> list[CsrMatrix]:
        self.validate_parameters()
        texts = TextBatch.from_source(Path(source) if isinstance(source, str) else source)
        ngram_ranges = {"words": self.word_ngrams, "characters": self.char_ngrams}
        limits = {
            kind: self._resolve_limits(ngram_range, len(texts))
            for kind, ngram_range in ngram_ranges.items()
            if ngram_range
        }
        tokenizer = self.create_tokenizer(texts.has_tokens)
        thread_count = resolve_thread_count(self.threads)
        self._extractor, blocks = FeatureExtractor.fit_transform(
            limits, texts, tokenizer, thread_count
        )
        self._block_idfs = None
        vars(self).pop("vocabulary_", None)
        if self.weighting == "tfidf":
            self._block_idfs = [
                compute_idf(
                    count_document_frequencies(block.indices, block.column_count), len(texts)
                )
                for block in blocks
            ]
        return blocks

    def _resolve_limits(self, ngram_range: NGramRange, text_count: int) -> NGramLimits:
        min_df, max_df = (
            limit if isinstance(limit, Integral) else limit * text_count
            for limit in (self.min_df, self.max_df)
        )
        lengths = ngram_range if isinstance(ngram_range, tuple | list) else (1, ngram_range)
        max_df = max_df if max_df < text_count else np.inf
        return NGramLimits(lengths[0], lengths[1], min_df, max_df, sort_columns=True)

    def _apply_weighting(self, blocks: list[CsrMatrix]) -> csr_array:
        if self._block_idfs is not None:
            # SciPy's astype also sorts the indices of each row.
            blocks = [CsrMatrix.from_scipy(block.to_scipy().astype(np.float64)) for block in blocks]
            for block, idf in zip(blocks, self._block_idfs, strict=True):
                apply_tfidf(block.data, block.indices, block.indptr, idf)
        elif self.weighting == "binary":
            for block in blocks:
                block.data.fill(1)
        return stack_horizontally([block for block in blocks if block.column_count]).to_scipy()
