from collections import Counter

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from natmal.kernels import token_table
from natmal.text.interner import ByteSplitter, Interner, Spans


def get_span_bytes(spans):
    return [
        spans.text[start : start + length].tobytes() for _, _, start, length in spans.rows.tolist()
    ]


@given(st.text("aZ@[é. \n"))
def test_byte_splitter_matches_bytes_split(text):
    expected = []
    for line in text.encode().lower().split(b"\n"):
        expected += [*filter(None, (token.strip(b".") for token in line.split())), b""]
    assert (
        get_span_bytes(
            ByteSplitter(b" ", inner_bytes=b".", lowercase=True).split_bytes(text.encode())
        )
        == expected[:-1]
    )


@given(st.lists(st.lists(st.text("a\0", min_size=1, max_size=40))))
def test_interner_matches_dict(blocks):
    interner, expected_ids = Interner(), {"": 0}
    for tokens in blocks:
        ids = interner.add_spans(ByteSplitter(b" ").split_bytes(" ".join(tokens).encode()))
        assert ids.tolist() == [
            expected_ids.setdefault(token, len(expected_ids)) for token in tokens
        ]
    counts = Counter(token for tokens in blocks for token in tokens)
    assert interner.counts.tolist() == [counts[token] for token in expected_ids]
    assert interner.get_tokens(np.arange(len(expected_ids))) == list(expected_ids)


def test_interner_distinguishes_long_tokens_with_equal_hash():
    tokens = ["x" * 30, "x" * 29 + "y", "x" * 10 + "y" + "x" * 19, "x" * 31, "x" * 30]
    spans = ByteSplitter(b" ").split_bytes(" ".join(tokens).encode())
    spans.rows[:, :2] = spans.rows[0, :2]
    assert Interner().add_spans(Spans(spans.text, spans.rows)).tolist() == [1, 2, 3, 4, 1]


@given(st.lists(st.text("`az{я꯿가힣힤😀", min_size=1), unique=True))
def test_match_characters_checks_every_character(tokens):
    interner = Interner()
    ids = interner.add_tokens(tokens)
    expected = [set(token) <= set("azя가힣") for token in tokens]
    assert interner.match_characters(["az", "ая", "가힣"])[ids].tolist() == expected


def test_expand_ids_stops_before_output_overflows():
    offsets, values = np.array([0, 1, 1, 4]), np.array([7, 8, 9, 10], np.int32)
    output = np.zeros(6, np.int32)
    assert token_table.expand_ids(np.array([2, 1, 0, 2], np.int32), offsets, values, output) == (
        3,
        4,
    )
    assert output.tolist() == [8, 9, 10, 7, 0, 0]
