"""natmal's model files: safetensors with a kind, a version, JSON metadata and string lists.

docs/model-file.md is the specification. The safetensors library copies every NumPy array that it
reads or writes, so the layout is implemented here in order to memory-map and stream the arrays.
"""

import json
import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from zlib_ng.zlib_ng import crc32  # the same function as zlib's, with SIMD instructions

from natmal.errors import InputError, OutputError
from natmal.io.binary_source import BinarySource, open_source
from natmal.io.files import PathLike, expand_user_path, open_output
from natmal.io.model_kinds import MODEL_KINDS
from natmal.utils.arrays import Array, iter_row_blocks

_MAX_HEADER_BYTES = 100_000_000  # the limit of the safetensors library
_DTYPES = {
    f"{letter}{8 * size}": np.dtype(f"<{letter.lower()}{size}")
    for letter, sizes in {"F": (2, 4, 8), "I": (1, 2, 4, 8), "U": (1, 2, 4, 8)}.items()
    for size in sizes
}
_DTYPE_NAMES = {dtype: name for name, dtype in _DTYPES.items()}
_STRING_LIST_SUFFIX = ".json"
_JSON_UNESCAPED_BYTES = bytes(range(32, 256)).translate(None, b'"\\')


@dataclass
class Container:
    """The content of a model file.

    Attributes
    ----------
    kind : str
        The kind of model, a key of `MODEL_KINDS`.
    version : int
        The format version of that kind.
    metadata : dict
        JSON-serializable fields.
    tensors : dict of str to ndarray
        Integer and floating-point arrays. They are read-only after reading.
    strings : dict of str to sequence of str
        String lists.
    """

    kind: str
    version: int
    metadata: dict[str, Any] = field(default_factory=dict)
    tensors: dict[str, Array] = field(default_factory=dict)
    strings: dict[str, Sequence[str]] = field(default_factory=dict)

    def add_packed_strings(self, name: str, packed: bytes) -> None:
        """Add a string list from 0xFF-terminated UTF-8 strings, without an object per string."""
        escaped_bytes = set(packed.translate(None, _JSON_UNESCAPED_BYTES))
        for byte in sorted(escaped_bytes, reverse=True):  # the backslash must be replaced first
            packed = packed.replace(bytes([byte]), b"\\u%04x" % byte)
        text = b'["%b"]' % packed[:-1].replace(b"\xff", b'","') if packed else b"[]"
        self.tensors[name + _STRING_LIST_SUFFIX] = np.frombuffer(text, np.uint8)


class _Header(NamedTuple):
    properties: dict[str, str]  # the `__metadata__` object
    entries: dict[str, Any]  # the dtype, shape and data offsets of each tensor
    size: int  # in bytes, including the length prefix


def matches_signature(head: bytes) -> bool:
    """Return whether `head` is the start of a safetensors file."""
    return head[8:9] == b"{" and int.from_bytes(head[:8], "little") <= _MAX_HEADER_BYTES


def save(path: PathLike, container: Container) -> None:
    """Write `container` to `path` atomically."""
    with open_output(path) as file:
        write(file, container)


def load(path: PathLike, kind: str, max_version: int, producer_command: str) -> Container:
    """Read a model file into memory and verify its checksums.

    Parameters
    ----------
    path : path-like
        The file to read.
    kind : str
        The expected kind of model.
    max_version : int
        The highest format version that the caller supports.
    producer_command : str
        The command that writes files of this kind, for the error message.

    Returns
    -------
    Container
        The content of the file, which later writes to the file do not affect.

    Raises
    ------
    InputError
        If the file is corrupt, of another kind, or of a later version.
    """
    with open_source(path, mmap=False) as source:
        if not matches_signature(source.head):
            raise InputError(f"{path} is not a natmal {kind}. `{producer_command}` creates one.")
        return read(source, kind, max_version)


def write(file: BinaryIO, container: Container) -> None:
    """Write `container`, with its checksums, to a stream that need not be seekable."""
    try:
        metadata = json.dumps(container.metadata, allow_nan=False, default=np.generic.item)
    except (TypeError, ValueError) as error:
        raise OutputError(
            f"A model's settings must be JSON-serializable, without NaN: {error}."
        ) from error
    tensors = container.tensors | {
        name + _STRING_LIST_SUFFIX: _encode_strings(strings)
        for name, strings in container.strings.items()
    }
    # Descending item size aligns every tensor without padding.
    tensors = dict(sorted(tensors.items(), key=lambda item: -item[1].itemsize))
    properties = {
        "format": "natmal",
        "kind": container.kind,
        "version": str(container.version),
        "metadata": metadata,
        "crc32": _compute_metadata_checksum(metadata, tensors),
    }
    header: dict[str, Any] = {"__metadata__": properties}
    checksums, end = {}, 0
    for name, tensor in tensors.items():
        header[name] = {
            "dtype": _DTYPE_NAMES[tensor.dtype],
            "shape": tensor.shape,
            "data_offsets": [end, end := end + tensor.nbytes],
        }
        checksums[name] = _compute_tensor_checksum(properties, header[name], tensor)
    properties["tensor_crc32"] = json.dumps(checksums, separators=(",", ":"))
    text = json.dumps(header, separators=(",", ":")).encode()
    text += b" " * (-(8 + len(text)) % 64)
    file.write(len(text).to_bytes(8, "little") + text)
    for tensor in tensors.values():
        for block in _iter_byte_blocks(tensor):
            file.write(block)


def read(
    source: BinarySource, kind: str, max_version: int, deferred_tensors: Collection[str] = ()
) -> Container:
    """Read a model file from `source` and verify its checksums.

    Parameters
    ----------
    source : BinarySource
        The input, positioned at its start.
    kind : str
        The expected kind of model.
    max_version : int
        The highest format version that the caller supports.
    deferred_tensors : collection of str, default=()
        If the file is memory-mapped, these tensors are not read here. The caller verifies each
        with `source.mapped_file.verify_tensor` when it reads the whole tensor.

    Returns
    -------
    Container
        The content of the file, without the tensors whose dtype natmal does not use.

    Raises
    ------
    InputError
        If the file is corrupt, of another kind, or of a later version.
    """
    with translate_parse_errors(source.name):
        header = _read_header(source)
        version = _check_compatibility(source.name, header.properties, kind, max_version)
        buffers = _read_buffers(source, header)
        _verify_tensors(source, header, buffers, deferred_tensors)
        container = Container(kind, version, json.loads(header.properties["metadata"]))
        for name, entry in header.entries.items():
            if name.endswith(_STRING_LIST_SUFFIX):
                if (strings := _decode_strings(buffers[name])) is not None:
                    container.strings[name.removesuffix(_STRING_LIST_SUFFIX)] = strings
            elif (dtype := _DTYPES.get(entry["dtype"])) is not None:
                container.tensors[name] = np.frombuffer(buffers[name], dtype).reshape(
                    entry["shape"]
                )
        return container


def read_kind(path: PathLike) -> str:
    """Return the kind of a natmal model file from its header, or "" for any other input."""
    if not expand_user_path(path).is_file():  # a pipe can be read only once
        return ""
    with open_source(path) as source, translate_parse_errors(source.name):
        properties = _read_header(source).properties if matches_signature(source.head) else {}
        return properties["kind"] if properties.get("format") == "natmal" else ""


def read_metadata(path: PathLike) -> tuple[str, dict[str, Any]]:
    """Return the kind and verified metadata of a model file, or ("", {}) for any other input."""
    if not (kind := read_kind(path)):
        return "", {}
    with open_source(path, mmap=True) as source, translate_parse_errors(source.name):
        header = _read_header(source)
        _read_buffers(source, header)
        return kind, dict(json.loads(header.properties["metadata"]))


def verify_file(path: PathLike) -> bool:
    """Verify every checksum in a model file of any kind and size.

    Returns
    -------
    bool
        Whether the file has tensor checksums. Files written by natmal 0.1.0 have none.

    Raises
    ------
    InputError
        If the file is corrupt.
    """
    with open_source(path, mmap=True) as source, translate_parse_errors(source.name):
        header = _read_header(source)
        _verify_tensors(source, header, _read_buffers(source, header), ())
        return "tensor_crc32" in header.properties


@contextmanager
def translate_parse_errors(name: str) -> Iterator[None]:
    """Report a missing or invalid field as an `InputError` about the corrupt file `name`."""
    try:
        yield
    except InputError:
        raise
    except (AttributeError, LookupError, RecursionError, TypeError, ValueError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise InputError(f"{name} is corrupt: {cause}. Copy or create it again.") from error


def _read_header(source: BinarySource) -> _Header:
    length = int.from_bytes(source.read(8), "little")
    text = source.read(length)
    if len(text) < length:
        raise source.create_truncation_error()
    entries = json.loads(text)
    return _Header(entries.pop("__metadata__", {}), entries, 8 + length)


def _check_compatibility(
    name: str, properties: Mapping[str, str], kind: str, max_version: int
) -> int:
    """Return the format version of a file that has the expected kind and a supported version."""
    if properties.get("format") != "natmal":
        raise InputError(f"{name} is a safetensors file that natmal did not write.")
    if (stored_kind := properties["kind"]) != kind:
        model_kind = MODEL_KINDS.get(stored_kind)
        remedy = f" Open it with {model_kind.usage}." if model_kind else ""
        raise InputError(
            f"{name} is a natmal file of the kind {stored_kind!r}, not {kind!r}.{remedy}"
        )
    version = int(properties["version"])
    if version > max_version:
        raise InputError(
            f"{name} was written by a newer natmal (format version {version}; this one reads "
            f"up to {max_version}). Upgrade natmal to open it."
        )
    return version


def _read_buffers(source: BinarySource, header: _Header) -> dict[str, Array]:
    """Return the bytes of each tensor, after verifying the layout and the metadata checksum."""
    data_size = 0
    for name, entry in sorted(header.entries.items(), key=lambda item: item[1]["data_offsets"]):
        start, end = entry["data_offsets"]
        size = end - start  # only the offsets give the size of a tensor of an unknown dtype
        if (dtype := _DTYPES.get(entry["dtype"])) is not None:
            size = math.prod(map(int, entry["shape"])) * dtype.itemsize
        if size < 0 or (start, end) != (data_size, data_size + size):
            raise ValueError(f"the data offsets of the tensor {name!r} are inconsistent")
        data_size += size
    data = np.frombuffer(source.read_remaining(header.size, data_size + 1), np.uint8)
    if len(data) < data_size:
        raise source.create_truncation_error()
    if len(data) > data_size:
        raise ValueError("bytes follow the last tensor")
    buffers = {name: data[slice(*entry["data_offsets"])] for name, entry in header.entries.items()}
    checksum = _compute_metadata_checksum(header.properties["metadata"], buffers)
    if header.properties.get("crc32", checksum) != checksum:
        raise ValueError("the checksum of its metadata and string lists does not match")
    return buffers


def _verify_tensors(
    source: BinarySource,
    header: _Header,
    buffers: Mapping[str, Array],
    deferred_tensors: Collection[str],
) -> None:
    checksums = json.loads(header.properties.get("tensor_crc32", "{}"))
    for name, checksum in checksums.items():
        verify = partial(_verify_tensor, source.name, header, name, buffers[name], checksum)
        if source.mapped_file and name in deferred_tensors:
            source.mapped_file.defer_check(buffers[name], verify)
        else:
            verify()


def _verify_tensor(
    file_name: str, header: _Header, name: str, buffer: Array, expected_checksum: str
) -> None:
    with translate_parse_errors(file_name):
        checksum = _compute_tensor_checksum(header.properties, header.entries[name], buffer)
        if checksum != expected_checksum:
            raise ValueError(f"the checksum of the tensor {name!r} does not match")


def _compute_metadata_checksum(metadata: str, tensors: Mapping[str, Array]) -> str:
    checksum = crc32(metadata.encode())
    for name in sorted(tensors):
        if name.endswith(_STRING_LIST_SUFFIX):
            checksum = crc32(tensors[name].data, checksum)
    return f"{checksum:08x}"


def _compute_tensor_checksum(
    properties: Mapping[str, str], entry: Mapping[str, Any], tensor: Array
) -> str:
    """Return the CRC-32 of the header fields that determine a tensor's meaning, and its bytes."""
    fields = [properties["kind"], properties["version"], entry["dtype"], *entry["shape"]]
    checksum = crc32(" ".join(map(str, fields)).encode())
    for block in _iter_byte_blocks(tensor):
        checksum = crc32(block, checksum)
    return f"{checksum:08x}"


def _iter_byte_blocks(tensor: Array) -> Iterator[memoryview]:
    """Yield the bytes of `tensor` in row-major order. Only non-contiguous blocks are copied."""
    rows = np.atleast_1d(tensor)
    for block in iter_row_blocks(rows.shape, 1 << 20):
        yield rows[block].ravel().view(np.uint8).data


def _encode_strings(strings: Sequence[str]) -> Array:
    text = json.dumps(strings, ensure_ascii=False, separators=(",", ":"))
    return np.frombuffer(text.encode(errors="surrogatepass"), np.uint8)


def _decode_strings(buffer: Array) -> list[str] | None:
    """Return None for other content, which a later format version may store under this suffix."""
    with suppress(ValueError):
        strings = json.loads(str(buffer.data, "utf-8", "surrogatepass"))
        if isinstance(strings, list) and set(map(type, strings)) <= {str}:
            return strings
    return None
