"""The index from query words to matrix rows."""

import re
import string
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from itertools import compress, count, repeat

import numpy as np
from numpy.typing import NDArray

from natmal.errors import InputError, UnknownWordError
from natmal.text.tokenizer import Tokenizer
from natmal.text.validation import is_token
from natmal.vectors.storage.vector_data import DistinctWords

# A few linear scans cost less than building the hash table, and suffice for one command.
_MAX_SCAN_COUNT = 8
_PUNCTUATION = string.punctuation + "“”‘’…"


class KeyIndex:
    """The words of a model, with a lazily built hash table.

    Parameters
    ----------
    words : iterable of str or int
        Distinct keys in row order. An integer is stored as its decimal string.
    normalize : callable
        Maps a query word to the form that it would have had in training.

    Attributes
    ----------
    words : DistinctWords
        The keys.
    """

    def __init__(self, words: Iterable[str | int], normalize: Callable[[str], str]) -> None:
        self.words = words if isinstance(words, DistinctWords) else _validate_words(list(words))
        self._normalize = normalize
        self._remaining_scan_count = _MAX_SCAN_COUNT
        self._cached_rows: dict[str, int] = {}  # results of `find_terms`, or all of `rows`

    @cached_property
    def rows(self) -> dict[str, int]:
        """The row of each key."""
        self._remaining_scan_count = 0
        self._cached_rows = dict(zip(self.words, range(len(self.words)), strict=True))
        return self._cached_rows

    def find_row(self, word: str) -> int | None:
        """Return the row of the exact key, an equivalent Unicode form, or the normalized word."""
        row = self._cached_rows.get(word)
        if row is None and not (len(self._cached_rows) == len(self.words) and word.isascii()):
            row = self._find_equivalent_key(word)
        if row is None and (normalized := self._normalize(word)) != word:
            return self._find_equivalent_key(normalized)
        return row

    def find_terms(self, terms: Sequence[object]) -> list[int | None]:
        """Return the row of each term, or None for an unknown word or a term of another type."""
        if self._remaining_scan_count > 0 and _MAX_SCAN_COUNT < len(terms) < len(self.words) / 4:
            # One scan finds the whole list.
            self._remaining_scan_count -= _MAX_SCAN_COUNT // 2
            query_words = {term for term in terms if isinstance(term, str)}
            rows = compress(count(), map(query_words.__contains__, self.words))
            self._cached_rows.update({self.words[row]: row for row in rows})
        return [self.find_row(term) if isinstance(term, str) else None for term in terms]

    def find_rows(self, words: Sequence[str]) -> NDArray[np.intp]:
        """Return the row of each word, or -1 for an unknown word."""
        rows = np.fromiter(map(self.rows.get, words, repeat(-1)), np.intp, len(words))
        missing_indices = (rows < 0).nonzero()[0]
        missing_words = [words[index] for index in missing_indices.tolist()]
        inexact_rows = {
            word: row for word in set(missing_words) if (row := self.find_row(word)) is not None
        }
        if inexact_rows:
            rows[missing_indices] = list(map(inexact_rows.get, missing_words, repeat(-1)))
        return rows

    def create_unknown_word_error(self, word: str) -> UnknownWordError:
        """Return an error whose message suggests keys with a similar spelling."""
        return UnknownWordError(_LazySuggestionMessage(word, self.words))

    def _find_equivalent_key(self, word: str) -> int | None:
        row = self._find_exact_key(word)
        if row is None and not word.isascii():
            nfc_word = unicodedata.normalize("NFC", word)
            row = self._find_exact_key(nfc_word)
            return self._non_nfc_rows.get(nfc_word) if row is None else row
        return row

    def _find_exact_key(self, key: str) -> int | None:
        if self._remaining_scan_count <= 0:
            return self.rows.get(key)
        self._remaining_scan_count -= 1
        try:
            return self.words.index(key)
        except ValueError:
            return None

    @cached_property
    def _non_nfc_rows(self) -> dict[str, int]:
        """The rows of the keys that are not in NFC, by their NFC form."""
        words = [word for word in self.words if not unicodedata.is_normalized("NFC", word)]
        return {unicodedata.normalize("NFC", word): self.rows[word] for word in reversed(words)}


class TokenIndex(KeyIndex):
    """An index for the tokens of running text, where "Paris," matches Paris or else paris.

    A third-party vector file does not record how its corpus was tokenized.

    Parameters
    ----------
    words : sequence of str
        Distinct keys in row order.
    """

    def __init__(self, words: Sequence[str]) -> None:
        super().__init__(words, self._normalize_token)
        self._tokenizer = Tokenizer("words")

    def _normalize_token(self, token: str) -> str:
        stripped = token.strip(_PUNCTUATION)
        return (
            stripped
            if stripped and stripped in self.rows
            else self._tokenizer.normalize_word(token)
        )


def _validate_words(words: list[str | int]) -> DistinctWords:
    if not all(issubclass(word_type, str) for word_type in set(map(type, words))):
        for word in words:
            if not is_token(word):
                raise InputError(f"Every word must be a string or an integer id, not {word!r:.80}.")
        words = [word if isinstance(word, str) else int(word) for word in words]
    keys = DistinctWords(map(str, words))
    if len(set(keys)) < len(keys):
        key, occurrence_count = Counter(keys).most_common(1)[0]
        raise InputError(f"Words must be distinct, but {key!r} occurs {occurrence_count} times.")
    return keys


class _LazySuggestionMessage:
    """An error message that is computed only if it is displayed, since loops catch KeyError."""

    def __init__(self, word: str, words: Sequence[str]) -> None:
        self._word, self._words = word, words

    def __str__(self) -> str:
        from rapidfuzz import process
        from rapidfuzz.distance import OSA

        matches = process.extract(
            self._word,
            self._words,
            scorer=OSA.distance,
            processor=_decompose_word,
            limit=3,
            score_cutoff=min(3, 1 + len(_decompose_word(self._word)) // 5),
        )
        hint = ""
        if matches:
            hint = f" Did you mean {' or '.join(repr(word) for word, *_ in matches)}?"
        elif re.search(r"\w[-+]\w", self._word):
            hint = " In an expression, put spaces around + and -."
        return f"{self._word!r} is not in the vocabulary.{hint}"

    def __repr__(self) -> str:
        return repr(str(self))

    def __reduce__(self) -> tuple[type[str], tuple[str]]:
        return str, (str(self),)


def _decompose_word(word: str) -> str:
    """Separate jamo and accents, so that one wrong keystroke is one edit."""
    return unicodedata.normalize("NFD", word.casefold())
