"""fastText's hashing of a word's character n-grams to buckets.

Saved models depend on this function. It is vectorized with NumPy, so training and queries share it
and neither needs Numba.
"""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from natmal.errors import InputError
from natmal.parameters import BOOLEAN, create_integer_constraint
from natmal.utils.arrays import Int32Array

MAX_NGRAM_LENGTH = 100  # the maximum n-gram length
MAX_BUCKET_COUNT = 100_000_000
HANGUL_SYLLABLES = re.compile("[가-힣]+")

_FNV_OFFSET_BASIS, _FNV_PRIME = 2166136261, 16777619
_END_OF_SENTENCE = b"</s>"  # a fastText word that has no n-grams
_MAX_CHARACTER_BYTES = 256  # a key that is not UTF-8 can have more than 3 continuation bytes
_BLOCK_BYTES = 1 << 15
_MAX_SHORT_WORD_BYTES = 64
_IS_LEADING_BYTE = bytes(not 128 <= byte < 192 for byte in range(256))
_SIGN_EXTENDED_LANES = [
    (byte | 0xFFFFFF00 * (byte > 127)).to_bytes(8, "little") for byte in range(256)
]


@dataclass(frozen=True)
class NgramHasher:
    """The hashing of the substrings of "<word>" that have `min_n` to `max_n` characters.

    Attributes
    ----------
    min_n, max_n : int
        The minimum and maximum n-gram lengths.
    buckets : int
        The number of hash buckets.
    jamo : bool
        Whether Hangul syllables are decomposed into their two or three letters.
    encoding : str
        The encoding of the bytes that are hashed.
    """

    min_n: int
    max_n: int
    buckets: int
    jamo: bool = False
    encoding: str = "utf-8"

    def __post_init__(self) -> None:
        create_integer_constraint(1, MAX_NGRAM_LENGTH).check("min_n", self.min_n)
        create_integer_constraint(self.min_n, MAX_NGRAM_LENGTH).check("max_n", self.max_n)
        create_integer_constraint(1, MAX_BUCKET_COUNT).check("buckets", self.buckets)
        BOOLEAN.check("jamo", self.jamo)
        "".encode(self.encoding)  # raises LookupError for an unknown encoding

    def hash_words(self, words: Sequence[str]) -> tuple[Int32Array, NDArray[np.intp]]:
        """Return the concatenated buckets of the words' n-grams, and each word's n-gram count."""
        return self.hash_keys([self._encode_word(word) for word in words])

    def hash_keys(self, keys: Sequence[bytes]) -> tuple[Int32Array, NDArray[np.intp]]:
        """Return the result of `hash_words` for words that are already encoded."""
        delimited_keys = [b"" if key == _END_OF_SENTENCE else b"<%b>" % key for key in keys]
        sizes = np.fromiter(map(len, delimited_keys), np.intp, len(delimited_keys))
        if sizes.sum() <= _BLOCK_BYTES:
            return self._hash_block(delimited_keys, sizes)
        boundaries = [0, *np.flatnonzero(np.diff(sizes.cumsum() // _BLOCK_BYTES)) + 1, len(keys)]
        blocks = [
            self._hash_block(delimited_keys[start:end], sizes[start:end])
            for start, end in pairwise(boundaries)
        ]
        buckets, counts = map(np.concatenate, zip(*blocks, strict=True))
        return buckets, counts

    def hash_word(self, word: str) -> NDArray[np.integer]:
        """Return the buckets of one word, in a tenth of the fixed overhead of `hash_words`.

        A Python integer serves as a SIMD register with a 64-bit lane for each byte. At each step,
        the n-gram that starts in each lane is extended by one byte.
        """
        key = self._encode_word(word)
        if len(key) > _MAX_SHORT_WORD_BYTES or key == _END_OF_SENTENCE:
            return self.hash_keys([key])[0]
        delimited_key = b"<%b>" % key
        steps, state, mask, hash_indices = _plan_lane_hashing(
            delimited_key.translate(_IS_LEADING_BYTE), self.min_n, self.max_n
        )
        lanes = b"".join([_SIGN_EXTENDED_LANES[byte] for byte in delimited_key])
        text, size, states = int.from_bytes(lanes, "little"), len(lanes), b""
        for _ in steps:
            state = (state ^ text) * _FNV_PRIME & mask
            states += state.to_bytes(size, "little")
            text >>= 64
        buckets: NDArray[np.int64] = np.frombuffer(states, "<i8")[hash_indices] % self.buckets
        return buckets

    def _encode_word(self, word: str) -> bytes:
        if self.jamo:
            word = HANGUL_SYLLABLES.sub(lambda match: unicodedata.normalize("NFD", match[0]), word)
        try:
            return word.encode(self.encoding, "surrogateescape")
        except UnicodeEncodeError:
            return word.encode(self.encoding, "backslashreplace")

    def _hash_block(
        self, delimited_keys: list[bytes], sizes: NDArray[np.intp]
    ) -> tuple[Int32Array, NDArray[np.intp]]:
        # fastText sign-extends each byte, unlike standard FNV-1a.
        text = np.frombuffer(b"".join(delimited_keys) + b"<" * (self.max_n + 1), np.int8)
        boundaries = (text >= -64).nonzero()[0]  # every byte but a UTF-8 continuation byte
        starts, widths = boundaries[:-1], boundaries[1:] - boundaries[:-1]
        if (max_width := widths.max()) > _MAX_CHARACTER_BYTES:
            raise InputError(f"A word has {max_width:,} consecutive bytes that are not text.")
        # Row k has byte k of each character. A shorter character gets the identity: xor 0, times 1.
        offsets = np.arange(max_width)[:, None]
        has_byte = offsets < widths
        xor_operands = (text.take(starts + offsets, mode="clip") * has_byte).astype(np.uint32)
        factors = np.where(has_byte, np.uint32(_FNV_PRIME), np.uint32(1))

        # The n-grams that start at all characters are extended together, one character per step.
        character_count = len(starts) - self.max_n
        hashes = np.empty((character_count, self.max_n), np.uint32)
        state = np.full(character_count, _FNV_OFFSET_BASIS, np.uint32)
        for n in range(self.max_n):
            for k in range(max_width):
                state ^= xor_operands[k, n : n + character_count]
                state *= factors[k, n : n + character_count]
            hashes[:, n] = state

        ends = starts.searchsorted(sizes.cumsum())
        lengths = ends - np.append(0, ends[:-1])
        remaining_lengths = ends.repeat(lengths) - np.arange(character_count)
        keep_mask = np.arange(self.min_n, self.max_n + 1) <= remaining_lengths[:, None]
        if self.min_n == 1:  # the delimiters < and > are not unigrams
            is_after_first = remaining_lengths < lengths.repeat(lengths)
            keep_mask[:, 0] = (remaining_lengths > 1) & is_after_first
        buckets = hashes[:, self.min_n - 1 :][keep_mask] % np.uint32(self.buckets)
        return buckets.view(np.int32), self._count_ngrams(lengths)

    def _count_ngrams(self, lengths: NDArray[np.intp]) -> NDArray[np.intp]:
        """Return the n-gram counts of words that have these lengths, including the delimiters."""
        sizes = np.arange(self.min_n, self.max_n + 1)
        counts_by_size = lengths[:, None] + (1 - sizes - 2 * (sizes == 1))
        counts: NDArray[np.intp] = np.maximum(counts_by_size, 0).sum(axis=1)
        return counts


@lru_cache(1024)
def _plan_lane_hashing(
    is_leading_byte: bytes, min_n: int, max_n: int
) -> tuple[range, int, int, NDArray[np.intp]]:
    """Return the steps, the initial state, its 32-bit lane mask, and the index of each hash."""
    size = len(is_leading_byte)
    boundaries = [*(offset for offset, flag in enumerate(is_leading_byte) if flag), size]
    spans = [
        (start, end)
        for index, start in enumerate(boundaries)
        for end in boundaries[index + min_n : index + max_n + 1]
    ]
    delimiter_spans = [(0, boundaries[1]), (boundaries[-2], boundaries[-1])]
    hash_indices = [
        (end - start - 1) * size + start
        for start, end in spans
        if (start, end) not in delimiter_spans
    ]
    ones = int.from_bytes(_SIGN_EXTENDED_LANES[1] * size, "little")
    steps = range(max(hash_indices, default=0) // size + 1)
    return steps, ones * _FNV_OFFSET_BASIS, ones * 0xFFFFFFFF, np.array(hash_indices, np.intp)
