from collections import Counter
from itertools import pairwise

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from natmal.kernels.term_counts import count_terms

TERM_COUNT = 1 << 19
TERM_IDS = st.integers(0, TERM_COUNT - 1) | st.sampled_from(
    [0, 63, 64, 4095, 4096, 1 << 18, TERM_COUNT - 1]
)


@given(st.lists(st.lists(TERM_IDS)))
def test_count_terms_matches_sorted_counter(documents):
    ids = np.array([term for document in documents for term in [*document, -1]], np.int32)
    data, indices, indptr = count_terms(ids, TERM_COUNT)
    rows = [
        list(zip(indices[start:end], data[start:end], strict=True))
        for start, end in pairwise(indptr)
    ]
    assert rows == [sorted(Counter(document).items()) for document in documents]
