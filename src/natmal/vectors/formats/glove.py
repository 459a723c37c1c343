"""Text without a word2vec header: GloVe's format, and tables exported from a data frame."""

import re
from codecs import BOM_UTF8
from collections import Counter
from collections.abc import Sequence
from itertools import chain

from natmal.errors import InputError, OutputError
from natmal.io.binary_source import HEAD_BYTES, BinarySource
from natmal.io.files import PathLike, open_output
from natmal.vectors.formats import common, float_codec, text_parser
from natmal.vectors.storage.vector_data import VectorData

_KEYLESS_LINES = re.compile(rb"(?:-?\d+\.(?:\d[-+e\d]*+\t|\d{6}[-+e\d]*+ )[^\n]*+\n){2}")


def estimate_dim(head: bytes) -> int:
    """Estimate the count of numbers per line in `head`. 0 means that it contains no vectors."""
    if dim := _detect_dim(head):
        return dim
    from natmal.vectors.formats import table_layout  # keeps the start-up of a query short

    sample = table_layout.sample_table(head)
    return sample.count_numbers() if sample else 0


def encode_keys(words: Sequence[str]) -> list[bytes]:
    """Encode `words`, and raise `OutputError` if a GloVe file cannot store them."""
    from natmal.vectors.formats import table_layout

    keys = common.encode_keys(words, text_parser.SEPARATORS, "GloVe")
    if not keys or keys[0].startswith(BOM_UTF8):
        raise OutputError("A GloVe file must start with a word, and not with a byte order mark.")
    # Without a header, only the first keys distinguish the file from other formats.
    head = b"".join(key + b" 0.5\n" for key in keys[:2])
    if _KEYLESS_LINES.match(head) or table_layout.sample_table(head):
        raise OutputError(
            f"A GloVe file cannot start with the key {words[0][:40]!r}, which reads as part of a "
            "vector. Save as .vec or .safetensors."
        )
    return keys


def write_vectors(path: PathLike, data: VectorData) -> None:
    """Write `data` to `path` atomically, one line per word."""
    common.check_output_dim(data)
    keys = encode_keys(data.words)
    with open_output(path) as file:
        file.writelines(text_parser.format_lines(keys, data.matrix))


def read_vectors(source: BinarySource, limit: int | None, encoding: str) -> VectorData:
    """Read the first `limit` rows of `source`, and decode their keys with `encoding`."""
    from natmal.vectors.formats import table_layout, table_parser

    sample = table_layout.sample_table(source.head)
    layout = table_layout.detect_layout(source.name, sample) if sample else None
    if source.head.startswith(BOM_UTF8):
        source.read(len(BOM_UTF8))
    if layout:
        dim, blocks = layout.dim, table_parser.parse_rows(source, layout, limit)
    else:
        if _KEYLESS_LINES.match(source.head):
            raise InputError(
                f"{source.name} contains numbers but no words. Start each line with a word."
            )
        line_blocks = text_parser.iter_line_blocks(source, common.MAX_DIM)
        first_block = next(line_blocks)
        if len(source.head) == HEAD_BYTES and not re.search(rb"[\r\n]", source.head):
            first_line = first_block[float_codec.PADDING_BYTES :].splitlines()[0]
            dim = _detect_dim(first_line)
        else:
            dim = _detect_dim(source.head)
        if not dim:
            raise InputError(f"{source.name} is not a vector file: its lines end without numbers.")
        blocks = text_parser.parse_rows(source, chain([first_block], line_blocks), dim, limit)
    common.check_input_dim(source.name, dim)
    return common.assemble_vector_data(source.name, blocks, dim, None, limit, encoding)


def _detect_dim(text: bytes) -> int:
    """Return the most frequent count of whitespace-separated numbers on the first lines."""
    counts = Counter(text_parser.count_numbers_per_line(text))
    return max(counts, key=counts.__getitem__, default=0)
