"""word2vec's binary format: a header line, then each key, a space and its float32 numbers."""

import re
from collections.abc import Iterator, Sequence

import numpy as np

from natmal.errors import InputError
from natmal.io.binary_source import BinarySource
from natmal.io.files import PathLike, open_output
from natmal.utils.arrays import Matrix, iter_row_blocks
from natmal.vectors.formats import common
from natmal.vectors.storage.vector_data import VectorData

_BLOCK_BYTES = 1 << 18


def encode_keys(words: Sequence[str]) -> list[bytes]:
    """Encode `words`, and raise `OutputError` if this format cannot store them."""
    return common.encode_keys(words, " \n", "word2vec binary")


def write_vectors(path: PathLike, data: VectorData) -> None:
    """Write `data` to `path` atomically."""
    common.check_output_dim(data)
    keys = encode_keys(data.words)
    with open_output(path) as file:
        file.write(common.format_header(data))
        for rows in iter_row_blocks(data.matrix.shape):
            pairs = zip(keys[rows], data.matrix[rows], strict=True)
            file.write(b"".join([b"%b %b\n" % (key, row.tobytes()) for key, row in pairs]))


def read_vectors(
    source: BinarySource, header: common.Header, limit: int | None, encoding: str
) -> VectorData:
    """Read the first `limit` rows of `source`, and decode their keys with `encoding`."""
    common.check_input_dim(source.name, header.dim)
    source.read(header.byte_count)
    blocks = _parse_rows(source, header, limit)
    return common.assemble_vector_data(
        source.name, blocks, header.dim, header.word_count, limit, encoding
    )


def _parse_rows(
    source: BinarySource, header: common.Header, limit: int | None
) -> Iterator[common.RowBlock]:
    row_bytes = 4 * header.dim
    # The newline after a row is optional, so it is captured with the next key. The second branch
    # consumes an incomplete record, so that the search never resumes inside one.
    record = re.compile(rb"([^ ]*+ ).{%d}|.+" % row_bytes, re.DOTALL)
    buffer, row_count = b"", 0
    while row_count != limit and (block := source.read(_BLOCK_BYTES)):
        buffer += block
        prefixes = list(filter(None, record.findall(buffer)))[: limit and limit - row_count]
        if prefixes:
            ends = np.cumsum(np.fromiter(map(len, prefixes), np.intp, len(prefixes)) + row_bytes)
            shape = (len(buffer) - row_bytes + 1, row_bytes)
            windows = np.ndarray(shape, np.uint8, buffer, strides=(1, 1))
            rows = windows[ends - row_bytes].view("<f4")
            keys = b"".join([b" ", *prefixes]).replace(b" \n", b" ").split(b" ")[1:-1]
            _check_rows(source.name, keys, rows, row_count)
            yield keys, rows
            buffer, row_count = buffer[ends[-1] :], row_count + len(keys)
        elif len(buffer) > common.MAX_KEY_BYTES + row_bytes + 2:
            raise _create_misaligned_record_error(source.name, row_count)
    if row_count == header.word_count and row_count != limit and buffer.strip():
        raise InputError(
            f"{source.name} is corrupt: bytes follow the last word that its header declares."
        )


def _check_rows(file_name: str, keys: list[bytes], rows: Matrix, row_offset: int) -> None:
    if b"\n" in b"".join(keys):
        row = [b"\n" in key for key in keys].index(True)
        raise _create_misaligned_record_error(file_name, row_offset + row)
    if not np.isfinite(rows).all():
        row = int(np.isfinite(rows).all(axis=1).argmin())
        key = keys[row][:40].decode(errors="replace")
        raise InputError(
            f"{file_name}, word {row_offset + row + 1:,}: {key!r} has a number that is not "
            "finite. The file is corrupt, or its training diverged."
        )


def _create_misaligned_record_error(file_name: str, row_count: int) -> InputError:
    return InputError(
        f"{file_name} is corrupt after word {row_count:,}, or the dimension in its header is wrong."
    )
