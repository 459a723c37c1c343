"""Block-wise conversion between float32 arrays and decimal text.

Parsing uses vectorized NumPy, not a compiled kernel: importing Numba takes longer than parsing a
typical vector file this way, and uses more memory than its matrix.
"""

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from natmal.utils.arrays import Matrix

type Offsets = NDArray[np.intp]

PADDING_BYTES = 32  # required before the first number, since each is read from its end
_POWERS_OF_TEN = np.array([float(10**exponent) for exponent in range(PADDING_BYTES + 1)])
_MAX_EXACT_EXPONENT = 22  # 10 ** 22 is exact in float64, so one division rounds correctly


def format_rows(rows: Matrix, separator: bytes) -> list[bytes]:
    """Format each row with the fewest digits that round-trip as float32."""
    import orjson

    text = orjson.dumps(np.ascontiguousarray(rows), option=orjson.OPT_SERIALIZE_NUMPY)
    # The only float32 whose shortest form rounds to its neighbor when parsed through float64.
    text = text.replace(b"7.038531e-26", b"7.0385307e-26")
    return text[2:-2].replace(b",", separator).split(b"]%b[" % separator)


def parse_floats(text: bytes, starts: Offsets, ends: Offsets) -> Matrix:
    """Parse the fields of `text` at the ascending offsets. An invalid field gives NaN."""
    values, decimal_counts, is_valid = _parse_fixed_point(text, starts, ends)
    values /= _POWERS_OF_TEN.take(decimal_counts)
    unparsed = np.flatnonzero(~is_valid)
    if len(unparsed) > 64:  # for fewer fields, a Python loop is faster
        values[unparsed] = _parse_scientific(text, starts[unparsed], ends[unparsed])
        unparsed = unparsed[np.isnan(values[unparsed])]
    spans = zip(starts[unparsed].tolist(), ends[unparsed].tolist(), strict=True)
    values[unparsed] = [_parse_float(text[start:end]) for start, end in spans]
    with np.errstate(over="ignore"):
        return values.astype(np.float32)


def _parse_fixed_point(
    text: bytes, starts: Offsets, ends: Offsets
) -> tuple[NDArray[np.float64], NDArray[np.uint8], NDArray[np.bool]]:
    """Return the significand (-12345 for -12.345), the decimal count (3) and a validity mask."""
    is_negative = np.frombuffer(text, np.uint8).take(starts) == ord("-")
    lengths = ends - starts
    lengths -= is_negative
    width = 16 if np.count_nonzero(lengths > 16) <= len(lengths) // 32 else 32

    # A row of `width` digits for each number, aligned right, with zeros in front.
    windows: NDArray[Any] = np.ndarray(len(text) - width + 1, f"V{width}", text, strides=1)
    digits = windows[ends - width].view(np.uint8)
    digits ^= ord("0")
    digits &= _create_suffix_masks(width).take(lengths, mode="clip").view(np.uint8)

    # One bit per character, so a point with three digits after it is 0b1000.
    is_digit = digits <= 9
    point_bits = _pack_bits(digits == ord(".") ^ ord("0"), width)
    is_valid = (point_bits == ~_pack_bits(is_digit, width)) & (np.bitwise_count(point_bits) <= 1)
    has_point = point_bits != 0
    decimal_counts = np.bitwise_count(point_bits - 1) * has_point
    is_valid &= (lengths > has_point) & (lengths <= width) & (decimal_counts <= _MAX_EXACT_EXPONENT)
    digits *= is_digit

    # One multiplication merges adjacent lanes, from 1 digit per lane to 2, 4 and 8.
    for size in (1, 2, 4):
        lanes = digits.view(f"<u{2 * size}")
        lanes *= 1 + (10**size << 8 * size)
        lanes >>= 8 * size
    first_group, *other_groups = digits.view("<i8").reshape(-1, width // 8).T
    significands = first_group.astype(np.float64)
    for eight_digits in other_groups:
        significands *= 1e8
        significands += eight_digits

    # The point was counted as a zero (12.345 gave 120345), so divide the integer part by 10.
    scale = _POWERS_OF_TEN.take(decimal_counts)
    significands -= 9 * np.rint(significands / (10 * scale)) * scale * has_point
    significands *= 1 - 2 * is_negative.view(np.int8)
    return significands, decimal_counts, is_valid


def _parse_scientific(text: bytes, starts: Offsets, ends: Offsets) -> NDArray[np.float64]:
    """Parse fields such as 1.5e-05 or 1.5e-5. NaN marks those that one division cannot give."""
    chars = np.frombuffer(text, np.uint8)
    exponent_offsets = np.where(chars[ends - 3] | 32 == ord("e"), ends - 3, ends - 4)
    digits, decimal_counts, is_valid = _parse_fixed_point(
        text, starts, np.maximum(exponent_offsets, starts)
    )
    sign, ones = chars[exponent_offsets + 1], chars[ends - 1] ^ ord("0")
    tens = np.where(exponent_offsets == ends - 4, chars[ends - 2] ^ ord("0"), 0)
    exponent = 10 * tens.astype(int) + ones
    divisor_exponents = decimal_counts + np.where(sign == ord("-"), exponent, -exponent)
    is_valid &= (
        (chars[exponent_offsets] | 32 == ord("e"))
        & np.isin(sign, list(b"+-"))
        & (tens < 10)
        & (ones < 10)
    )
    is_valid &= (divisor_exponents >= 0) & (divisor_exponents <= _MAX_EXACT_EXPONENT)
    return np.where(is_valid, digits / _POWERS_OF_TEN.take(divisor_exponents, mode="clip"), np.nan)


def _parse_float(field: bytes) -> float:
    try:
        return np.nan if b"_" in field else float(field)
    except ValueError:
        return np.nan


def _pack_bits(flags: NDArray[np.bool], width: int) -> NDArray[Any]:
    return np.packbits(flags).view(f">u{width // 8}").astype(f"u{width // 8}")


@cache
def _create_suffix_masks(width: int) -> NDArray[Any]:
    """Return an array whose element n is a mask for the last n of `width` bytes."""
    masks = b"".join((b"\xff" * byte_count).rjust(width, b"\0") for byte_count in range(width + 1))
    return np.frombuffer(masks, f"V{width}")
