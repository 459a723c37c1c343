import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from natmal.errors import InputError
from natmal.vectors.storage.subword_hashing import NgramHasher


def compute_fnv_hash(data):
    state = 2166136261
    for byte in data:
        state = (state ^ (byte - 256 * (byte > 127))) * 16777619 % 2**32
    return state


def compute_reference_buckets(word, ngrams):
    marked = f"<{word}>"
    substrings = [
        marked[start : start + n]
        for start in range(len(marked))
        for n in range(ngrams.min_n, min(ngrams.max_n, len(marked) - start) + 1)
        if n > 1 or 0 < start < len(marked) - 1
    ]
    return [compute_fnv_hash(run.encode()) % ngrams.buckets for run in substrings]


@pytest.mark.parametrize(
    ("word", "n", "expected_hash"),
    [("ab", 3, 1218209508), ("가", 1, 3016172053), ("한글", 3, 1453396067)],
)
def test_hash_matches_fasttext(word, n, expected_hash):
    assert NgramHasher(n, n, 99_999_989).hash_words([word])[0][0] == expected_hash % 99_999_989


@given(st.lists(st.text(max_size=9), max_size=6), st.integers(1, 5), st.integers(0, 4))
def test_buckets_match_reference_implementation(words, min_n, length_range):
    ngrams = NgramHasher(min_n, min_n + length_range, 2_000_000)
    expected = [compute_reference_buckets(word, ngrams) for word in words]
    buckets, counts = ngrams.hash_words(words)
    assert counts.tolist() == list(map(len, expected))
    assert buckets.tolist() == [bucket for word_buckets in expected for bucket in word_buckets]
    assert [ngrams.hash_word(word).tolist() for word in words] == expected


@given(st.binary(max_size=80) | st.just(b"</s>"), st.integers(1, 5), st.integers(0, 70))
def test_single_word_hashing_matches_batch_hashing(key, min_n, length_range):
    ngrams, word = (
        NgramHasher(min_n, min_n + length_range, 1000),
        key.decode(errors="surrogateescape"),
    )
    assert ngrams.hash_word(word).tolist() == ngrams.hash_words([word])[0].tolist()


def test_buckets_match_reference_across_blocks():
    ngrams = NgramHasher(2, 4, 1000)
    words = [f"{'말' * (number % 7)}{number}" for number in range(6000)] + ["x" * 40_000, "end"]
    expected = np.concatenate([compute_reference_buckets(word, ngrams) for word in words])
    assert np.array_equal(ngrams.hash_words(words)[0], expected)


def test_end_of_sentence_token_has_no_ngrams():
    assert NgramHasher(1, 6, 10).hash_words(["a", "</s>", "b"])[1].tolist() == [4, 0, 4]


def test_jamo_decomposes_only_hangul_syllables():
    letters = "\u1112\u1161\u11ab\u1100\u1173\u11af" + "éㅋ"
    buckets = NgramHasher(3, 6, 1000, jamo=True).hash_words(["한글éㅋ"])[0]
    assert buckets.tolist() == compute_reference_buckets(letters, NgramHasher(3, 6, 1000))


def test_hashing_rejects_long_run_of_continuation_bytes():
    with pytest.raises(InputError, match="not text"):
        NgramHasher(3, 6, 10).hash_keys([b"\x80" * 5000])
