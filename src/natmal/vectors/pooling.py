"""Text embeddings as weighted means of word vectors."""

import warnings
from collections.abc import Callable, Iterable, Iterator
from itertools import chain

import numpy as np

from natmal.errors import NatmalWarning
from natmal.parameters import create_choice_constraint
from natmal.text.tokenizer import Tokenizer, TokenizerFunction
from natmal.utils.arrays import Int64Array, Matrix
from natmal.vectors.search import IndexArray
from natmal.vectors.storage.key_index import KeyIndex
from natmal.vectors.storage.matrix_storage import DenseStorage, Storage
from natmal.vectors.storage.subwords import compute_segment_sums

_SIF_SMOOTHING = 1e-3
_BATCH_TOKEN_COUNT = 1 << 16


def override_tokenizer(tokenizer: Tokenizer, kind: str | TokenizerFunction | None) -> Tokenizer:
    """Return a tokenizer that splits by `kind`, with the stop words and phrases of `tokenizer`."""
    if kind is None or (kind == tokenizer.kind != "callable"):
        return tokenizer
    return Tokenizer(kind, stop_words=tokenizer.stop_words, phrases=tokenizer.phrases)


def compute_word_weights(
    weighting: str, counts: Int64Array | None, word_count: int
) -> Matrix | None:
    """Return smooth inverse frequencies (Arora, Liang and Ma, 2017) for "sif", None for "mean"."""
    create_choice_constraint("mean", "sif").check("weighting", weighting)
    if weighting == "mean":
        return None
    # Files without counts are sorted by descending frequency, so Zipf's law estimates the counts.
    frequencies = 1 / np.arange(1, word_count + 1) if counts is None else counts
    probabilities = frequencies / (frequencies.sum() or 1)
    weights: Matrix = (_SIF_SMOOTHING / (_SIF_SMOOTHING + probabilities)).astype(np.float32)
    return weights


def compute_text_means(
    texts: Iterator[list[str]],
    keys: KeyIndex,
    storage: Storage,
    weights: Matrix | None,
    compose_words: Callable[[list[str]], Matrix] | None,
) -> Matrix:
    """Return the weighted mean vector of each token list, and warn about unknown tokens.

    Parameters
    ----------
    texts : iterator of list of str
        The tokens of each text.
    keys : Keys
        The index from tokens to rows.
    storage : Storage
        The word vectors.
    weights : ndarray of shape (word_count,) or None
        The weight of each word. None is uniform.
    compose_words : callable or None
        Returns the vectors of out-of-vocabulary words, with zeros for those that have none.

    Returns
    -------
    ndarray of shape (text_count, dim)
        The means. A text without a known token has a zero vector.
    """
    output = bytearray()
    token_count = unknown_count = empty_text_count = 0
    for batch in iter_token_batches(texts):
        tokens = list(chain.from_iterable(batch))
        rows = keys.find_rows(tokens)
        text_ids = np.arange(len(batch)).repeat(list(map(len, batch)))
        sums, sizes = _sum_by_text(storage, rows, weights, text_ids, len(batch))
        if compose_words and len(oov_indices := np.flatnonzero(rows < 0)):
            oov_tokens = [tokens[index] for index in oov_indices.tolist()]
            oov_storage, oov_rows = _compose_tokens(oov_tokens, compose_words)
            # An out-of-vocabulary word has frequency 0, and therefore weight 1.
            oov_sums, oov_sizes = _sum_by_text(
                oov_storage, oov_rows, None, text_ids[oov_indices], len(batch)
            )
            sums, sizes = sums + oov_sums, sizes + oov_sizes
        sums /= np.maximum(sizes, 1)[:, None]
        output += sums.data
        token_count += len(rows)
        unknown_count += len(rows) - int(sizes.sum())
        empty_text_count += len(batch) - int(np.count_nonzero(sizes))
    if unknown_count:
        message = f"Skipped {unknown_count:,} of {token_count:,} words, which are unknown."
        if empty_text_count:
            message += f" Texts with no known word get zeros: {empty_text_count:,}."
        warnings.warn(message, NatmalWarning, stacklevel=3)
    return np.frombuffer(output, np.float32).reshape(-1, storage.values.shape[1])


def iter_token_batches(texts: Iterable[list[str]]) -> Iterator[list[list[str]]]:
    """Yield batches of token lists with a bounded number of tokens, to limit memory use."""
    batch, size = [], 0
    for tokens in texts:
        batch.append(tokens)
        size += len(tokens) + 1
        if size >= _BATCH_TOKEN_COUNT:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _sum_by_text(
    storage: Storage,
    rows: IndexArray,
    weights: Matrix | None,
    text_ids: IndexArray,
    text_count: int,
) -> tuple[Matrix, IndexArray]:
    """Return the weighted sum and the number of each text's `rows`, excluding those of -1."""
    is_known = rows >= 0
    rows, sizes = rows[is_known], np.bincount(text_ids[is_known], minlength=text_count)
    token_weights = np.ones(len(rows), np.float32) if weights is None else weights[rows]
    token_weights = storage.scale_weights(rows, token_weights)
    return compute_segment_sums(storage.values, rows, token_weights, sizes), sizes


def _compose_tokens(
    tokens: list[str], compose_words: Callable[[list[str]], Matrix]
) -> tuple[Storage, IndexArray]:
    """Return the vectors of the distinct tokens, and each token's row or -1 if it has no vector."""
    token_ids: dict[str, int] = {}
    indices = [token_ids.setdefault(token, len(token_ids)) for token in tokens]
    vectors = compose_words(list(token_ids))
    rows = np.where(vectors.any(axis=1), np.arange(len(vectors)), -1)
    return DenseStorage(vectors), rows[indices]
