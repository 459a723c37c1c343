"""Word vectors in natmal's container format, as float32, float16 or int8."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from natmal.errors import OutputError
from natmal.io import container
from natmal.io.binary_source import BinarySource
from natmal.io.files import PathLike
from natmal.utils.arrays import Array, Matrix
from natmal.vectors.storage.matrix_storage import Int8Storage, Storage, create_storage
from natmal.vectors.storage.subword_hashing import NgramHasher
from natmal.vectors.storage.subwords import Subwords
from natmal.vectors.storage.vector_data import DistinctWords, LsaParameters, VectorData

KIND = "vectors"
VERSION = 1
DTYPES = ("float32", "float16", "int8")

_MATRIX_TENSORS = ("vectors", "ngram_vectors")


def write_vectors(path: PathLike, data: VectorData) -> None:
    """Write `data` atomically, with its matrices converted to `data.dtype`."""
    tensors: dict[str, Array | None] = {}
    tensors["vectors"], tensors["scales"] = _quantize_matrix(data.matrix, data.dtype)
    tensors["counts"] = data.counts
    metadata = {"tokenizer": data.tokenizer, "settings": data.settings}
    if subwords := data.subwords:
        values, scales = _quantize_matrix(subwords.to_float32(), data.dtype)
        tensors |= {
            "ngram_vectors": values,
            "ngram_scales": scales,
            "ngram_buckets": subwords.buckets,
            "ngram_rows": subwords.rows,
        }
        metadata["ngrams"] = {
            "min_n": subwords.ngrams.min_n,
            "max_n": subwords.ngrams.max_n,
            "buckets": subwords.ngrams.buckets,
            "jamo": subwords.ngrams.jamo,
            "encoding": subwords.ngrams.encoding,
            "pruned": subwords.pruned,
        }
    if latent := data.latent:
        # A reader that does not know the rotation must not find `lsa_idf`, since it would
        # interpret the rotated columns as components.
        prefix = "lsa" if latent.rotation is None else "rotated_lsa"
        tensors |= {
            f"{prefix}_idf": latent.idf,
            f"{prefix}_singular_values": latent.singular_values,
            "rotated_lsa_axes": latent.rotation,
        }
    present_tensors = {name: tensor for name, tensor in tensors.items() if tensor is not None}
    container.save(
        path, container.Container(KIND, VERSION, metadata, present_tensors, {"words": data.words})
    )


def read_vectors(source: BinarySource, limit: int | None) -> VectorData:
    """Read the first `limit` words. The checksums of memory-mapped matrices are deferred."""
    stored = container.read(source, KIND, VERSION, _MATRIX_TENSORS)
    with container.translate_parse_errors(source.name):
        words, metadata = stored.strings["words"], stored.metadata
        # A view of a small tensor would keep the whole file's buffer or map in use.
        tensors = {
            name: tensor if name in _MATRIX_TENSORS else tensor.copy()
            for name, tensor in stored.tensors.items()
        }
        dtype = tensors["vectors"].dtype.name
        expected_types = {"vectors": (2, dtype), "counts": (1, "int64"), "scales": (1, "float32")}
        for name in expected_types.keys() & tensors.keys():
            tensor = tensors[name]
            has_expected_type = (tensor.ndim, tensor.dtype.name) == expected_types[name]
            if not has_expected_type or len(tensor) != len(words):
                raise ValueError(f"its {name} do not match its words")
        if dtype not in DTYPES:
            raise ValueError(f"its vectors are {dtype}")
        matrix = tensors["vectors"][:limit]
        if dtype == "float16":  # NumPy converts float16 too slowly to do it in every search
            if source.mapped_file:
                source.mapped_file.verify_tensor(matrix)
            matrix = matrix.astype(np.float32)
        elif len(matrix) < len(words) and not source.mapped_file:
            matrix = matrix.copy()  # frees the other rows
        return VectorData(
            DistinctWords(words[:limit]),
            matrix,
            counts=tensors["counts"][:limit] if "counts" in tensors else None,
            tokenizer=metadata["tokenizer"],
            settings=dict(metadata["settings"]),
            dtype=dtype,
            subwords=_read_subwords(metadata["ngrams"], tensors) if "ngrams" in metadata else None,
            latent=_read_lsa_parameters(tensors, limit),
            scales=tensors["scales"][:limit] if dtype == "int8" else None,
        )


def simulate_quantization(matrix: Matrix, dtype: str) -> Storage:
    """Return the values that `matrix` would have after saving it as `dtype` and loading it."""
    values, scales = _quantize_matrix(matrix, dtype)
    return create_storage(values.astype(np.float32) if dtype == "float16" else values, scales)


def _read_lsa_parameters(tensors: Mapping[str, Array], limit: int | None) -> LsaParameters | None:
    word_count, dim = tensors["vectors"].shape

    def read_tensor(name: str, *shape: int) -> Array:
        tensor = tensors[name]
        if (tensor.shape, tensor.dtype.name) != (shape, "float32") or not np.isfinite(tensor).all():
            raise ValueError("its LSA weights do not match its vectors")
        return tensor

    if "lsa_idf" in tensors:
        prefix, component_count, rotation = "lsa", dim, None
    elif "rotated_lsa_idf" in tensors:
        prefix, component_count = "rotated_lsa", tensors["rotated_lsa_singular_values"].size
        rotation = read_tensor("rotated_lsa_axes", component_count, dim)
    else:
        return None
    return LsaParameters(
        read_tensor(f"{prefix}_idf", word_count)[:limit],
        read_tensor(f"{prefix}_singular_values", component_count),
        rotation,
    )


def _read_subwords(fields: Mapping[str, Any], tensors: Mapping[str, Array]) -> Subwords:
    matrix, word_matrix = tensors["ngram_vectors"], tensors["vectors"]
    scales = tensors["ngram_scales"] if matrix.dtype == np.int8 else None
    if (matrix.shape[1:], matrix.dtype) != (word_matrix.shape[1:], word_matrix.dtype) or (
        scales is not None and (scales.shape, scales.dtype.name) != (matrix.shape[:1], "float32")
    ):
        raise ValueError("its n-gram vectors do not match its vectors")
    ngrams = NgramHasher(
        fields["min_n"], fields["max_n"], fields["buckets"], fields["jamo"], fields["encoding"]
    )
    buckets, rows = tensors.get("ngram_buckets"), tensors.get("ngram_rows")
    return Subwords(ngrams, matrix, buckets, rows, scales, bool(fields["pruned"]))


def _quantize_matrix(matrix: Matrix, dtype: str) -> tuple[Array, Matrix | None]:
    """Return the values to store, and the row scales if `dtype` is int8."""
    if dtype == "int8":
        storage = Int8Storage.from_matrix(matrix)
        return storage.values, storage.scales
    if dtype == "float16":
        max_magnitude = max(matrix.max(initial=0), -matrix.min(initial=0))
        if max_magnitude > np.finfo(np.float16).max:
            raise OutputError(
                f"float16 cannot represent {max_magnitude:g}. Set dtype to int8 or float32."
            )
    return matrix.astype(dtype, copy=False), None
