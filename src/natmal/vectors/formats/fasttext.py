"""Facebook's fastText models: .bin of any version, and the quantized .ftz.

A file contains a header, a dictionary, the input matrix (word rows, then bucket rows) and the
output matrix. A word's vector is the mean of its word row and the rows of its n-grams.
"""

import codecs
import re
import struct
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from natmal.errors import InputError, OutputError
from natmal.io import container
from natmal.io.binary_source import BinarySource
from natmal.io.files import PathLike, open_output
from natmal.parameters import format_parameter_name
from natmal.utils.arrays import Matrix, iter_row_blocks
from natmal.utils.resources import count_usable_cores
from natmal.vectors.formats import common
from natmal.vectors.storage.subword_hashing import NgramHasher
from natmal.vectors.storage.subwords import Subwords
from natmal.vectors.storage.vector_data import VectorData

JAMO_UNSUPPORTED_MESSAGE = (
    "fastText's format cannot express n-grams of jamo. Save as .safetensors, or train with "
    f"{format_parameter_name('hangul')} set to syllables."
)

_MAGIC = struct.pack("<i", 793712314)
_VERSION = 12
_HEADER = struct.Struct("<12id3iq")
_ENTRY = re.compile(rb"([^\0]*+)\0(.{8}).", re.DOTALL)  # a key, its count, and its entry type
_LOSSES = {1: "hierarchical", 2: "negative", 3: "softmax", 4: "one-vs-all"}
_CBOW, _SKIPGRAM, _SUPERVISED = 1, 2, 3
_CENTROID_COUNT = 256


class _Header(NamedTuple):
    dim: int
    window: int
    epochs: int
    min_count: int
    negative: int
    word_ngrams: int
    loss: int
    model: int
    buckets: int
    min_n: int
    max_n: int
    lr_update_rate: int
    sample: float
    entry_count: int
    word_count: int
    label_count: int
    token_count: int

    def is_valid(self) -> bool:
        return (
            self.loss in _LOSSES
            and _CBOW <= self.model <= _SUPERVISED
            and min(self.dim - 1, self.buckets, self.word_count, self.label_count) >= 0
            and self.word_count + self.label_count <= self.entry_count
        )


def matches_signature(head: bytes) -> bool:
    """Return whether `head` starts a fastText model. Files before 2017 have no magic number."""
    return head.startswith(_MAGIC) or (
        len(head) >= _HEADER.size and _Header(*_HEADER.unpack_from(head)).is_valid()
    )


def encode_keys(words: Sequence[str]) -> list[bytes]:
    """Encode `words`, and raise `OutputError` if this format cannot store them."""
    return common.encode_keys(words, "\0\n", "fastText")


def check_subwords(subwords: Subwords | None) -> None:
    """Raise `OutputError` if `subwords` is pruned, which a dense .bin cannot represent."""
    if subwords and subwords.pruned and (subwords.get_bucket_rows() < 0).any():
        # fastText rejects a pruning index in a dense file. Zero rows in place of the pruned
        # buckets would count in each mean, and no single scale factor corrects every word.
        raise OutputError(
            "These vectors come from a pruned .ftz model, and fastText's .bin cannot omit n-gram "
            "buckets, so out-of-vocabulary vectors would shrink. Save as .safetensors, which "
            "preserves them, or use the original .ftz file with fastText."
        )


def write_vectors(path: PathLike, data: VectorData) -> None:
    """Write `data` to `path` atomically, as a dense .bin with a zero output matrix."""
    common.check_output_dim(data)
    subwords, (word_count, dim) = data.subwords, data.matrix.shape
    if subwords and subwords.ngrams.jamo:
        raise OutputError(JAMO_UNSUPPORTED_MESSAGE)
    keys = encode_keys(data.words)
    if subwords and subwords.ngrams.encoding != "utf-8":
        keys = [word.encode(subwords.ngrams.encoding, "surrogateescape") for word in data.words]
    # Readers build sampling tables from the counts, and drop words whose count is 0.
    counts = np.arange(word_count, 0, -1) if data.counts is None else np.maximum(data.counts, 1)
    header = _create_header(data, int(counts.sum()))
    with open_output(path) as file:
        file.write(_MAGIC + struct.pack("<i", _VERSION) + _HEADER.pack(*header))
        file.write(struct.pack("<q", -1))  # no buckets are pruned
        entries = zip(keys, counts.tolist(), strict=True)
        file.writelines(key + struct.pack("<xqx", count) for key, count in entries)
        file.write(struct.pack("<?qq", False, word_count + header.buckets, dim))
        for rows in iter_row_blocks(data.matrix.shape):
            word_rows = data.matrix[rows]
            if subwords:
                buckets, ngram_counts = subwords.ngrams.hash_keys(keys[rows])
                word_rows = word_rows * (ngram_counts[:, None] + 1) - subwords.sum_buckets(
                    buckets, ngram_counts
                )
            file.write(word_rows.astype("<f4").data)
        if subwords:
            for rows in iter_row_blocks((header.buckets, dim)):
                file.write(
                    subwords.get_bucket_vectors(np.arange(*rows.indices(header.buckets))).data
                )
        file.write(struct.pack("<?qq", False, word_count, dim))
        for rows in iter_row_blocks(data.matrix.shape):  # `Vectors` keeps no output rows
            file.write(bytes(data.matrix[rows].nbytes))


def _create_header(data: VectorData, token_count: int) -> _Header:
    def get_setting(name: str, default: Any) -> Any:
        value = data.settings.get(name, default)
        return value if type(value) is type(default) and 0 < value < 1 << 31 else default

    word_count, dim = data.matrix.shape
    ngrams = data.subwords.ngrams if data.subwords else None
    is_cbow = data.settings.get("cbow") or data.settings.get("method") == "cbow"
    return _Header(
        dim=dim,
        window=get_setting("window", 5),
        epochs=get_setting("epochs", 5),
        min_count=get_setting("min_count", 1),
        negative=get_setting("negative", 5),
        word_ngrams=1,
        loss=next((code for code in (1, 3) if _LOSSES[code] == data.settings.get("loss")), 2),
        model=_CBOW if is_cbow else _SKIPGRAM,
        buckets=ngrams.buckets if ngrams else 0,
        min_n=ngrams.min_n if ngrams else 0,
        max_n=ngrams.max_n if ngrams else 0,
        lr_update_rate=100,
        sample=get_setting("sample", 1e-4),
        entry_count=word_count,
        word_count=word_count,
        label_count=0,
        token_count=token_count,
    )


def read_vectors(source: BinarySource, limit: int | None, encoding: str) -> VectorData:
    """Read the first `limit` words of `source` and all n-grams, with keys in `encoding`."""
    with container.translate_parse_errors(source.name):
        reader = _ModelReader(source)
        header = reader.read_header()
        keys, counts = reader.read_dictionary(header, limit)
        pruning_index = reader.read_array("<i4", max(reader.kept_bucket_count, 0), 2)
        is_quantized = reader.read_flag()
        input_matrix = reader.read_matrix(is_quantized, header.dim)
        reader.skip_output_matrix(is_quantized, header.dim)
        subwords = _create_subwords(
            header, input_matrix, pruning_index if reader.kept_bucket_count >= 0 else None, encoding
        )

    def compose_rows(rows: slice) -> common.RowBlock:
        matrix = input_matrix[: len(keys)][rows].copy()
        if subwords:
            buckets, ngram_counts = subwords.ngrams.hash_keys(keys[rows])
            with np.errstate(all="ignore"):
                matrix += subwords.sum_buckets(buckets, ngram_counts)
                matrix /= subwords.count_buckets(buckets, ngram_counts)[:, None] + 1
        if not np.isfinite(matrix).all():
            raise InputError(
                f"{source.name} has a number that is not finite. It is corrupt, or its training "
                "diverged."
            )
        return keys[rows], matrix

    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(count_usable_cores()) as pool:
        blocks = pool.map(compose_rows, iter_row_blocks((len(keys), header.dim), 1 << 20))
        data = common.assemble_vector_data(source.name, blocks, header.dim, None, limit, encoding)
    data.counts = counts if len(counts) == len(data.words) else None
    data.settings, data.subwords = _extract_settings(header), subwords
    return data


def _create_subwords(
    header: _Header, input_matrix: Matrix, pruning_index: NDArray[np.int32] | None, encoding: str
) -> Subwords | None:
    matrix = input_matrix[header.word_count :]
    if len(input_matrix) != header.word_count + (
        header.buckets if pruning_index is None else len(pruning_index)
    ):
        raise ValueError("its rows do not match its words and buckets")
    if header.max_n < max(header.min_n, 1) or not len(matrix):
        return None
    encoding = codecs.lookup(encoding).name.removesuffix("-sig")  # no word starts with a BOM
    ngrams = NgramHasher(max(header.min_n, 1), header.max_n, header.buckets, encoding=encoding)
    if pruning_index is None:
        return Subwords(ngrams, matrix)
    return Subwords(
        ngrams, matrix, pruning_index[:, 0].copy(), pruning_index[:, 1].copy(), pruned=True
    )


def _extract_settings(header: _Header) -> dict[str, Any]:
    model_settings = (
        {"labels": header.label_count} if header.label_count else {"cbow": header.model == _CBOW}
    )
    return {
        "method": "fasttext",
        "loss": _LOSSES[header.loss],
        **model_settings,
        "dim": header.dim,
        "window": header.window,
        "epochs": header.epochs,
        "min_count": header.min_count,
        "negative": header.negative,
        "sample": header.sample,
        "tokens": header.token_count,
        "min_n": header.min_n,
        "max_n": header.max_n,
        "buckets": header.buckets,
    }


class _ModelReader:
    """A sequential reader. Arrays are views, so a truncated file fails before any computation."""

    def __init__(self, source: BinarySource) -> None:
        self._source = source
        self._buffer = source.read_remaining(0, 1 << 62)
        self._offset = 0
        self._version = self.read_struct("<4xi")[0] if source.head.startswith(_MAGIC) else 0
        self.kept_bucket_count = -1  # -1 means that the model is not pruned
        if self._version > _VERSION:
            raise InputError(
                f"{source.name} is in version {self._version} of fastText's format, and natmal "
                f"reads up to {_VERSION}."
            )

    def read_header(self) -> _Header:
        header = _Header(*self.read_struct(_HEADER.format))
        if not header.is_valid() or not np.isfinite(header.sample):
            raise ValueError("its header is not a valid fastText header")
        common.check_input_dim(self._source.name, header.dim)
        if self._version:
            (self.kept_bucket_count,) = self.read_struct("<q")
        # Classifiers of this version record n-gram lengths that they did not use.
        is_old_classifier = self._version == 11 and header.model == _SUPERVISED
        return header._replace(max_n=0) if is_old_classifier else header

    def read_dictionary(
        self, header: _Header, limit: int | None
    ) -> tuple[list[bytes], NDArray[np.int64]]:
        """Return the first `limit` keys and their counts, excluding a classifier's labels."""
        keys, counts, key_count = (
            [],
            bytearray(),
            min(header.word_count, limit or header.word_count),
        )
        match_entry, buffer, offset = _ENTRY.match, self._buffer, self._offset
        for index in range(header.entry_count):
            if not (entry := match_entry(buffer, offset)):
                raise self._source.create_truncation_error()
            offset = entry.end()
            if index < key_count:
                keys.append(entry[1])
                counts += entry[2]
        self._offset = offset
        return keys, np.frombuffer(counts, "<i8")

    def read_flag(self) -> bool:
        return bool(self._version and self.read_struct("<?")[0])

    def read_matrix(self, is_quantized: bool, dim: int) -> Matrix:
        has_norms = is_quantized and self.read_flag()
        row_count, column_count = self.read_struct("<qq")
        if column_count != dim:
            raise ValueError(
                f"a matrix has {column_count:,} dimensions, but its header declares {dim:,}"
            )
        if not is_quantized:
            return self.read_array("<f4", row_count, dim)
        matrix = self._dequantize_codes(
            self.read_array("u1", *self.read_struct("<i")).reshape(row_count, -1), dim
        )
        if has_norms:
            matrix *= self._dequantize_codes(self.read_array("u1", row_count, 1), 1)
        return matrix

    def skip_output_matrix(self, is_quantized: bool, dim: int) -> None:
        self.read_matrix(self.read_flag() and is_quantized, dim)

    def _dequantize_codes(self, codes: NDArray[np.uint8], dim: int) -> Matrix:
        """Decode product quantization: each code selects one of 256 centroids of a subvector."""
        column_count, subvector_count, subvector_dim, _ = self.read_struct("<4i")
        if (
            (column_count, subvector_count) != (dim, codes.shape[1])
            or subvector_dim < 1
            or -(-dim // subvector_dim) != subvector_count
        ):
            raise ValueError("its codes do not match its centroids")
        matrix = np.empty((len(codes), dim), np.float32)
        spans = [
            range(dim)[start : start + subvector_dim] for start in range(0, dim, subvector_dim)
        ]
        codebooks = [self.read_array("<f4", _CENTROID_COUNT, len(span)).copy() for span in spans]
        for rows in iter_row_blocks(matrix.shape):
            pairs = zip(codebooks, codes[rows].T, strict=True)
            matrix[rows] = np.hstack([codebook.take(indices, 0) for codebook, indices in pairs])
        return matrix

    def read_struct(self, layout: str) -> tuple[Any, ...]:
        return struct.unpack(layout, self._read_bytes(struct.calcsize(layout)))

    def read_array(self, dtype: str, row_count: int, column_count: int = 1) -> NDArray[Any]:
        buffer = self._read_bytes(np.dtype(dtype).itemsize * row_count * column_count)
        return np.frombuffer(buffer, dtype).reshape(row_count, column_count)

    def _read_bytes(self, size: int) -> memoryview:
        if size < 0:
            raise ValueError("a size is negative")
        if self._offset + size > len(self._buffer):
            raise self._source.create_truncation_error()
        self._offset += size
        return self._buffer[self._offset - size : self._offset]
