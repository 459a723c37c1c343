from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from natmal.kernels.context_windows import (
    END_OF_LINE,
    allocate_windows,
    create_chunked_corpus,
    find_windows,
)


def find_pairs(lines, window, *, chunk_size=4096, fixed_window=True, keep_probability=1.0, seed=0):
    """Return the kernel's (center, context) pairs for all chunks, in corpus order."""
    ids = np.array([word for line in lines for word in [*line, END_OF_LINE]], np.int32)
    probabilities = np.full(ids.max() + 1, keep_probability)
    corpus = create_chunked_corpus(
        ids, (ids >= 0).sum(), probabilities, chunk_size, window, fixed_window
    )
    words, left, right, _ = windows = allocate_windows(corpus)
    pairs = []
    for start in range(0, len(ids), chunk_size):
        begin, end, _ = find_windows(corpus, start, seed, windows)
        for i in range(begin, end):
            pairs += [(words[i], words[j]) for j in range(left[i], right[i] + 1) if j != i]
    return pairs


def list_expected_pairs(lines, window):
    return [
        (line[i], line[j])
        for line in lines
        for i in range(len(line))
        for j in range(len(line))
        if 0 < abs(i - j) <= window
    ]


def test_find_windows_matches_textbook_example():
    sentence = ["the", "tortoise", "jumped", "into", "the", "lake"]
    pairs = find_pairs([[sentence.index(word) for word in sentence]], window=2)
    assert [f"{sentence[center]} {sentence[context]}" for center, context in pairs] == [
        *["the tortoise", "the jumped"],
        *["tortoise the", "tortoise jumped", "tortoise into"],
        *["jumped the", "jumped tortoise", "jumped into", "jumped the"],
        *["into tortoise", "into jumped", "into the", "into lake"],
        *["the jumped", "the into", "the lake"],
        *["lake into", "lake the"],
    ]


@given(
    st.lists(st.lists(st.integers(0, 9), max_size=30), min_size=1, max_size=8),
    st.sampled_from([1, 2, 5, 40, 1_000_000]),
    st.integers(1, 20),
)
def test_find_windows_crosses_chunks_but_not_lines(lines, window, chunk_size):
    assert find_pairs(lines, window, chunk_size=chunk_size) == list_expected_pairs(lines, window)


@pytest.mark.parametrize("chunk_size", [1, 7, 500])
def test_find_windows_measures_distance_after_subsampling(chunk_size):
    pairs = find_pairs([range(2000)], 3, chunk_size=chunk_size, keep_probability=0.3, seed=5)
    kept_words = sorted({center for center, _ in pairs})
    assert len(kept_words) == pytest.approx(600, abs=70)
    assert pairs == list_expected_pairs([kept_words], 3)


def test_find_windows_samples_window_size_uniformly():
    pairs = find_pairs([range(20_000)], 4, fixed_window=False)
    distance_counts = Counter(abs(center - context) for center, context in pairs)
    frequencies = [distance_counts[distance] / 40_000 for distance in range(1, 6)]
    assert frequencies == pytest.approx([1, 0.75, 0.5, 0.25, 0], abs=0.015)
