import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from natmal.features import cooccurrence
from natmal.features.cooccurrence import CooccurrenceCounter
from natmal.io.array_store import SpillableArrayStore

WORD_COUNT = 9
LINE_LISTS = st.lists(st.lists(st.integers(0, WORD_COUNT - 1), max_size=30), max_size=8)


def count_by_brute_force(lines, window):
    counts = np.zeros((WORD_COUNT, WORD_COUNT))
    for line in lines:
        for position, word in enumerate(line):
            for other_position, other in enumerate(line):
                if 0 < abs(position - other_position) <= window:
                    counts[word, other] += 1 / abs(position - other_position)
    return counts


@pytest.mark.parametrize(
    ("segment_size", "budget_bytes"), [(1 << 25, 1e9), (7, 1e9), (7, 100), (7, 0)]
)
@given(
    lines=LINE_LISTS,
    window=st.integers(1, 40),
    block_count=st.integers(1, 4),
    is_triangular=st.booleans(),
)
def test_counts_match_brute_force(
    segment_size, budget_bytes, lines, window, block_count, is_triangular
):
    lines = [*lines, [0, 1]]
    ids = np.array([word for line in lines for word in [*line, -1]], np.int32)
    counter = CooccurrenceCounter(ids, WORD_COUNT, window, lower_triangle=is_triangular)
    counter.block_count = block_count
    with pytest.MonkeyPatch.context() as patch, SpillableArrayStore(budget_bytes) as store:
        patch.setattr(cooccurrence, "SEGMENT_ID_COUNT", segment_size)
        stripes = counter.count_pairs(lambda _, stripe: stripe, store, thread_count=2)
    expected = (
        np.tril(count_by_brute_force(lines, window))
        if is_triangular
        else count_by_brute_force(lines, window)
    )
    for block, stripe in enumerate(stripes):
        np.testing.assert_allclose(stripe.toarray(), expected[block::block_count], rtol=1e-6)
        assert stripe.nnz == np.count_nonzero(expected[block::block_count])
