"""Detection of scripts for which another tokenizer is more suitable."""

import logging
import re
import warnings
from collections.abc import Callable, Iterable
from typing import Protocol

import numpy as np

from natmal.errors import NatmalWarning
from natmal.text.interner import Interner
from natmal.utils.arrays import Array

_HANGUL_PATTERN = "[ㄱ-ㅣ가-힣]"
# Runs that are longer than nearly any word: of Han and kana, or of Thai, Lao, Burmese and Khmer.
_UNSEGMENTED_PATTERN = (
    "[\u3040-\u30ff\u3400-\u9fff]{6}|[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff]{16}"
)
_SAMPLE_SIZE = 1000

_logger = logging.getLogger(__name__)


class _WordCounts(Protocol):
    @property
    def words(self) -> list[str]: ...
    @property
    def counts(self) -> Array: ...


def warn_if_unsegmented(interner: Interner, counts: Array) -> None:
    """Warn if over a quarter of the text is in a script that has no spaces between words."""
    if _estimate_match_fraction(_UNSEGMENTED_PATTERN, counts, interner.get_tokens) > 0.25:
        warnings.warn(
            "Much of this text has no spaces between words, as in Chinese or Japanese, so whole "
            "clauses become tokens. Split it first with a segmenter such as jieba or MeCab, "
            "or pass one as the tokenizer in Python.",
            NatmalWarning,
            stacklevel=2,
        )


def suggest_morphemes(vocabulary: _WordCounts) -> None:
    """Log a recommendation of the kiwi tokenizer if over half of the text is Korean."""

    def get_words(ids: Array) -> list[str]:
        return [vocabulary.words[word_id] for word_id in ids]

    if _estimate_match_fraction(_HANGUL_PATTERN, vocabulary.counts, get_words) > 0.5:
        _logger.info(
            "This text is mostly Korean: --tokenizer kiwi splits particles from words, "
            "which gives better vectors."
        )


def _estimate_match_fraction(
    pattern: str, counts: Array, get_words: Callable[[Array], Iterable[str]]
) -> float:
    """Return the fraction of characters that are in matching tokens, from a systematic sample."""
    cumulative_counts = np.cumsum(counts)
    positions = np.linspace(0, cumulative_counts[-1], _SAMPLE_SIZE, endpoint=False)
    sampled_ids = np.searchsorted(cumulative_counts, positions, "right")
    distinct_ids, sample_counts = np.unique(sampled_ids, return_counts=True)
    words = [word[:100] for word in get_words(distinct_ids)]
    if all(map(str.isascii, words)):
        return 0
    weights = sample_counts * np.array(list(map(len, words)))
    matches = list(map(bool, map(re.compile(pattern).search, words)))
    return float(np.average(matches, weights=weights))
