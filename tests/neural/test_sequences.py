import numpy as np

from natmal.neural.sequences import Sequences


def create_sequences(lengths):
    return Sequences.from_lists([[1] * length for length in lengths]), np.arange(len(lengths))


def test_shuffled_batches_cover_rows_with_little_padding_and_differ_per_epoch():
    rng = np.random.default_rng(0)
    sequences, rows = create_sequences(rng.integers(0, 50, 2000))
    first, second = (sequences.create_shuffled_batches(rows, 16, rng) for _ in range(2))
    assert sorted(np.concatenate(first)) == rows.tolist()
    assert max(map(len, first)) == 16
    assert not {frozenset(batch) for batch in first} & {frozenset(batch) for batch in second}
    assert sum(sequences.pad_rows(batch).size for batch in first) < 1.1 * len(sequences.ids)


def test_sorted_batches_of_long_texts_have_fewer_rows():
    sequences, rows = create_sequences([5] * 8 + [256] * 4 + [5000])
    assert list(map(len, sequences.create_sorted_batches(rows, 8))) == [1, 4, 8]
