import numpy as np
import pytest

from natmal import NatmalError
from natmal.datasets.labels import LabelParameters, canonicalize_labels, encode_labels, match_labels


def canonicalize_cells(cells, **parameters):
    return canonicalize_labels(cells, LabelParameters(**parameters), "row {}".format)


def test_rare_spelling_merges_into_frequent_one():
    assert canonicalize_cells(["pos"] * 50 + ["Pos"] * 4) == ["pos"] * 54


def test_two_frequent_spellings_need_flag():
    cells = ["mW", "MW", "mW"] * 10
    with pytest.raises(NatmalError, match=r'"mW" .*"MW" .*--exact-labels.*--merge-labels'):
        canonicalize_cells(cells)
    assert canonicalize_cells(cells, exact_labels=True) == cells
    assert canonicalize_cells(cells, merge_labels=True) == ["mW"] * 30


def test_padding_and_equal_numbers_always_merge():
    assert canonicalize_cells(["1", "1.0", "a", "a "] * 10) == ["1", "1", "a", "a"] * 10


@pytest.mark.parametrize("marker", ["None", "-", "NA"])
def test_frequent_missing_marker_among_numbers_needs_flag(marker):
    cells = ["1", "2", marker] * 10
    with pytest.raises(NatmalError, match=f'row 2: the label "{marker}".*--exact-labels'):
        canonicalize_cells(cells)
    assert canonicalize_cells(cells, exact_labels=True) == cells
    assert canonicalize_cells(cells, merge_labels=True) == ["1", "2", None] * 10


@pytest.mark.parametrize("cells", [["C", "C++", "C/C++"], ["very", "good", "very good"]])
def test_slash_and_space_never_split_label(cells):
    assert canonicalize_cells(cells) == cells


def test_classes_are_in_order_of_np_unique():
    labels = [str(number) for number in range(1, 11)] * 2
    classes, indices = encode_labels(labels, "a.csv", is_from_file=True)
    expected_classes, expected_indices = np.unique(labels, return_inverse=True)
    assert (classes, indices.tolist()) == (expected_classes.tolist(), expected_indices.tolist())


def test_match_labels_accepts_only_unambiguous_spelling():
    names, indices = match_labels(["MW", "mW", "kW", 1], ["mW ", "KW", "mw", "1.0", None])
    assert (names[4:], indices.tolist()) == (["mw"], [1, 2, 4, 3, -1])
