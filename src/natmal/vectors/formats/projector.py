"""The two TSV files of TensorFlow's Embedding Projector: the vectors and their labels."""

import re
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Sequence
from pathlib import Path

from natmal.errors import OutputError
from natmal.io.files import PathLike, open_output
from natmal.utils.arrays import iter_row_blocks
from natmal.vectors.formats import common, float_codec
from natmal.vectors.storage.vector_data import VectorData

# The Projector skips each line that JavaScript's trim() makes empty, which shifts all later labels.
# trim() removes U+FEFF, which Python does not count as whitespace.
_BLANK_LABEL = re.compile(r"[\s\ufeff]+")


def get_labels_path(path: PathLike) -> Path:
    """Return the path of the label file that accompanies the vector file `path`."""
    return Path(path).with_name(f"{Path(path).stem}_metadata.tsv")


def encode_keys(words: Sequence[str]) -> list[bytes]:
    """Encode `words`, and raise `OutputError` if the Projector would skip or split one."""
    if blank_word := next(filter(_BLANK_LABEL.fullmatch, words), None):
        raise OutputError(
            f"The Projector skips a blank label such as {blank_word!r}, which would shift all "
            "later labels. Rename or remove this key."
        )
    labels = common.encode_keys(words, "\t\r\n", "Projector")
    if labels and labels[0].startswith((BOM_UTF16_LE, BOM_UTF16_BE)):
        raise OutputError(
            f"The first label, {words[0]!r}, starts with a UTF-16 byte order mark, so the "
            "Projector would decode all labels as UTF-16. Rename or remove this key."
        )
    return labels


def write_vectors(path: PathLike, data: VectorData) -> None:
    """Write the vectors to `path` and the labels to `get_labels_path(path)`, atomically."""
    labels = encode_keys(data.words)
    with open_output(get_labels_path(path)) as label_file, open_output(path) as vector_file:
        label_file.writelines(label + b"\n" for label in labels)  # a single column has no header
        label_file.flush()
        for rows in iter_row_blocks(data.matrix.shape, 1 << 15):
            vector_file.write(b"\n".join(float_codec.format_rows(data.matrix[rows], b"\t")) + b"\n")
