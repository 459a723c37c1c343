"""A polynomial hash of lines of text, in which each character stands for a replacement string."""

from natmal.kernels.jit import kernel
from natmal.kernels.token_table import U64
from natmal.utils.arrays import Array

_NEWLINE = 10


@kernel
def hash_lines(
    code_points: Array, coefficients: Array, hashes: Array, missing: Array
) -> tuple[int, int]:
    """Write the hash of each newline-terminated line to `hashes`.

    A character `c` updates the hash to `hash * coefficients[c, 0] + coefficients[c, 1]`, modulo
    2**64. A code point whose multiplier is 0 is written to `missing`, once. Return the number of
    lines and of missing code points. If there are any, fill their rows and call again.
    """
    line_count = missing_count = 0
    value = U64(0)
    for index in range(len(code_points)):
        code_point = code_points[index]
        if code_point == _NEWLINE:
            hashes[line_count] = value
            line_count += 1
            value = U64(0)
        elif coefficients[code_point, 0] == 0:
            coefficients[code_point, 0], missing[missing_count] = 1, code_point
            missing_count += 1
        else:
            value = U64(value * coefficients[code_point, 0] + coefficients[code_point, 1])
    return line_count, missing_count
