"""Selection of a vector format: by content for reading, and by file name for writing."""

import re
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path

from natmal.errors import InputError, NatmalWarning, SettingError
from natmal.io import container
from natmal.io.binary_source import BinarySource, open_source
from natmal.io.files import COMPRESSED_SUFFIXES, PathLike
from natmal.parameters import (
    create_choice_constraint,
    create_integer_constraint,
    format_parameter_name,
)
from natmal.vectors.formats import (
    common,
    fasttext,
    glove,
    native,
    projector,
    word2vec_binary,
    word2vec_text,
)
from natmal.vectors.storage.subwords import Subwords
from natmal.vectors.storage.vector_data import VectorData

_THIRD_PARTY_FORMATS = {
    "word2vec-binary": word2vec_binary,
    "word2vec-text": word2vec_text,
    "fasttext": fasttext,
    "glove": glove,
    "projector": projector,
}
WRITERS: dict[str, Callable[[PathLike, VectorData], None]] = {
    name: module.write_vectors
    for name, module in {"safetensors": native, **_THIRD_PARTY_FORMATS}.items()
}
_FORMATS_BY_SUFFIX = {".bin": "word2vec-binary", ".vec": "word2vec-text", ".txt": "word2vec-text"}

_PICKLE_SIGNATURE = re.compile(rb"\x80[\x02-\x05]|(?:ccopy_reg|cgensim\.[\w.]+)\n")


def resolve_output_format(path: PathLike, format: str | None = None, dtype: str = "float32") -> str:
    """Return the validated output format: `format`, that of the extension, or safetensors."""
    if format is None:
        name = Path(Path(path).name.lower())
        suffix = Path(name.stem).suffix if name.suffix in COMPRESSED_SUFFIXES else name.suffix
        if suffix == ".ftz":
            raise SettingError(
                "natmal reads .ftz files but does not write them. For a small file, save as "
                f".safetensors with {format_parameter_name('dtype')} set to int8."
            )
        format = _FORMATS_BY_SUFFIX.get(suffix, "safetensors")
    create_choice_constraint(*WRITERS).check("format", format)
    create_choice_constraint(*native.DTYPES).check("dtype", dtype)
    if dtype != "float32" and format != "safetensors":
        raise SettingError(f"Only a .safetensors file can store {dtype}. {format} is float32.")
    return format


def check_keys(format: str, words: Sequence[str]) -> None:
    """Raise `OutputError` for a word that `format` cannot store. safetensors stores any word."""
    if format in _THIRD_PARTY_FORMATS:
        _THIRD_PARTY_FORMATS[format].encode_keys(words)


def check_subword_support(format: str, subwords: Subwords | None) -> bool:
    """Return whether `format` stores n-gram vectors, and warn if it does not.

    `subwords` are the n-gram vectors to save, or those that training starts from, if any.

    Raises
    ------
    OutputError
        If `format` would store `subwords` incorrectly.
    """
    if format == "fasttext":
        fasttext.check_subwords(subwords)
    if not (stores_subwords := format in ("safetensors", "fasttext")):
        remedy = "save as .safetensors"
        if not (subwords and subwords.pruned):  # fastText's .bin cannot store a pruned model
            remedy += f", or set {format_parameter_name('format')} to fasttext for fastText's .bin"
        warnings.warn(
            f"The {format} format cannot store n-grams, so words outside the vocabulary will "
            f"have no vectors. To keep them, {remedy}.",
            NatmalWarning,
            stacklevel=3,
        )
    return stores_subwords


def get_output_paths(path: PathLike, format: str) -> list[PathLike]:
    """Return the files that saving to `path` in `format` creates."""
    return [path, projector.get_labels_path(path)] if format == "projector" else [path]


def read_vectors(
    path: PathLike, limit: int | None, encoding: str, mmap: bool | None = None
) -> tuple[str, VectorData]:
    """Return the name of a file's format and its content. See `Vectors.load` for the parameters."""
    if limit is not None:
        create_integer_constraint(1).check("limit", limit)
    if not isinstance(mmap, bool | None):
        raise SettingError(f"mmap must be True, False or None, not {mmap!r}.")
    _check_encoding(encoding)
    with open_source(path, mmap) as source:
        format, data = _read_detected_format(source, limit, encoding)
    data.mapped_file = source.mapped_file
    return format, data


def _read_detected_format(
    source: BinarySource, limit: int | None, encoding: str
) -> tuple[str, VectorData]:
    if fasttext.matches_signature(source.head):
        return "fasttext", fasttext.read_vectors(source, limit, encoding)
    if container.matches_signature(source.head):
        return "safetensors", native.read_vectors(source, limit)
    if header := common.parse_header(source.head):
        if word2vec_text.matches_signature(source.head, header):
            return "word2vec-text", word2vec_text.read_vectors(source, header, limit, encoding)
        return "word2vec-binary", word2vec_binary.read_vectors(source, header, limit, encoding)
    if glove.estimate_dim(source.head):
        return "glove", glove.read_vectors(source, limit, encoding)
    raise InputError(_describe_unsupported_format(source))


def _check_encoding(encoding: str) -> None:
    try:
        is_ascii_compatible = b"0 .\n".decode(encoding) == "0 .\n"
    except LookupError, TypeError, ValueError:
        is_ascii_compatible = False
    if not is_ascii_compatible:
        raise SettingError(
            f"{format_parameter_name('encoding')} must be ASCII-compatible, such as cp949, not "
            f"{encoding!r}."
        )


def _describe_unsupported_format(source: BinarySource) -> str:
    name, head = source.name, source.head
    if not head.strip():
        return f"{name} is empty."
    if _PICKLE_SIGNATURE.match(head):
        return (
            f"{name} is a pickle, as gensim saves, and opening one can run any code. If you trust "
            "it, export it with gensim:\n"
            f"import gensim; m = gensim.utils.SaveLoad.load({name!r}); "
            "getattr(m, 'wv', m).save_word2vec_format('vectors.bin', binary=True)"
        )
    return (
        f"{name} is not a vector file. natmal reads its own .safetensors, word2vec binary, "
        "fastText's .bin and .ftz, and text with a word and its numbers on each line, separated "
        "by spaces, tabs, commas or semicolons."
    )
