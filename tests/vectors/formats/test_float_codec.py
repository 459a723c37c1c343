import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from natmal.vectors.formats import float_codec


def parse_fields(fields):
    lengths = np.array([len(field) for field in fields])
    ends = float_codec.PADDING_BYTES + (lengths + 1).cumsum() - 1
    text = b" " * float_codec.PADDING_BYTES + " ".join(fields).encode() + b"\n"
    return float_codec.parse_floats(text, ends - lengths, ends)


def parse_reference(field):
    try:
        with np.errstate(over="ignore"):
            return np.float32(float(field))
    except ValueError:
        return np.float32("nan")


def assert_matches_python_float(fields):
    expected = np.array([parse_reference(field) for field in fields])
    assert parse_fields(fields).view("u4").tolist() == expected.view("u4").tolist()


@pytest.mark.parametrize(
    "style", ["{:.6f}", "{:.9g}", "{!r}", "{:e}", "{:.18e}", "{:+.3E}", "{:.0f}", "{:.25f}"]
)
def test_parse_floats_matches_python_for_common_formats(style):
    rng = np.random.default_rng(0)
    values = rng.normal(size=20_000) * 10.0 ** rng.integers(-8, 8, 20_000)
    assert_matches_python_float([style.format(value) for value in values.tolist()])


@given(st.lists(st.text("0123456789.-+eE,x", min_size=1, max_size=9), min_size=1, max_size=40))
def test_parse_floats_matches_python_for_arbitrary_fields(fields):
    assert_matches_python_float(fields * 70)


def test_parse_floats_returns_nan_for_malformed_numbers():
    fields = ["-", ".", "-.", "1..2", "1.2.3", "1-2", "--1", "e-05", "1e-", "1e-.5", "1e-5.", "1_0"]
    assert np.isnan(parse_fields(fields * 10)).all()


def test_format_rows_round_trips_directly_and_through_float64():
    bits = np.random.default_rng(0).integers(0, 2**32, 100_000, dtype="u4")
    edge_cases = np.array([0x15AE43FD, 0x95AE43FD, 0x80000000, 1, 0x7F7FFFFF], "u4")
    values = np.append(bits, edge_cases).view("f4")
    values = values[np.isfinite(values)]
    fields = float_codec.format_rows(values[None], b" ")[0].decode().split()
    assert np.array_equal(parse_fields(fields).view("u4"), values.view("u4"))
    assert np.array_equal(np.array(list(map(float, fields))).astype("f4"), values)
