"""word2vec's text format, which is also fastText's .vec: a header, then one line per word."""

from collections.abc import Sequence

from natmal.io.binary_source import BinarySource
from natmal.io.files import PathLike, open_output
from natmal.vectors.formats import common, text_parser
from natmal.vectors.storage.vector_data import VectorData


def matches_signature(head: bytes, header: common.Header) -> bool:
    """Return whether text follows `header`. Binary rows almost never end in ASCII numbers."""
    counts = text_parser.count_numbers_per_line(head, header.byte_count, max_count=2)
    return 2 * sum(count >= min(header.dim, 2) for count in counts) >= len(counts)


def encode_keys(words: Sequence[str]) -> list[bytes]:
    """Encode `words`, and raise `OutputError` if this format cannot store them."""
    return common.encode_keys(words, text_parser.SEPARATORS, "word2vec text")


def write_vectors(path: PathLike, data: VectorData) -> None:
    """Write `data` to `path` atomically."""
    common.check_output_dim(data)
    keys = encode_keys(data.words)
    with open_output(path) as file:
        file.write(common.format_header(data))
        file.writelines(text_parser.format_lines(keys, data.matrix))


def read_vectors(
    source: BinarySource, header: common.Header, limit: int | None, encoding: str
) -> VectorData:
    """Read the first `limit` rows of `source`, and decode their keys with `encoding`."""
    common.check_input_dim(source.name, header.dim)
    source.read(header.byte_count)
    line_blocks = text_parser.iter_line_blocks(source, header.dim)
    blocks = text_parser.parse_rows(source, line_blocks, header.dim, limit, header=header)
    return common.assemble_vector_data(
        source.name, blocks, header.dim, header.word_count, limit, encoding
    )
