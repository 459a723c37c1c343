"""Reading of NumPy files and of IDX, the format of MNIST. Nothing is unpickled."""

import logging
import math
import re
import tokenize
from pathlib import Path

import numpy as np

from natmal.errors import InputError
from natmal.io.files import expand_user_path
from natmal.io.inputs import InputFile, open_seekable
from natmal.parameters import format_parameter_name
from natmal.utils.arrays import Array

_NPY_SIGNATURE = b"\x93NUMPY"
_IDX_DTYPES = {8: "u1", 9: "i1", 11: ">i2", 12: ">i4", 13: ">f4", 14: ">f8"}
_LABEL_ARRAY_NAME = re.compile(r"(?i)(?<![a-z])y(?![a-z])|label|target|class")

logger = logging.getLogger(__name__)


class ObjectArrayError(InputError):
    """An array contains Python objects. The other arrays of an archive can still be read."""


def is_array_file(file: InputFile) -> bool:
    """Return whether `file` starts with the signature of .npy or IDX."""
    head = file.sample[:4]
    is_idx = len(head) == 4 and head[:2] == b"\0\0" and head[2] in _IDX_DTYPES and 0 < head[3] <= 4
    return is_idx or file.sample.startswith(_NPY_SIGNATURE)


def read_array(file: InputFile) -> Array:
    """Read an .npy or IDX file."""
    return _read_npy(file) if file.sample.startswith(_NPY_SIGNATURE) else _read_idx(file)


def _read_npy(file: InputFile) -> Array:
    with open_seekable(file) as stream:
        try:
            array: Array = np.load(stream, allow_pickle=False)
        except MemoryError as error:
            raise InputError(f"{file.name} is corrupt, or does not fit in memory.") from error
        except (ValueError, SyntaxError, tokenize.TokenError) as error:
            if "allow_pickle" in str(error):
                raise ObjectArrayError(
                    f"{file.name} contains Python objects, and unpickling them could run code. "
                    "Save it as numbers or strings: array.astype(float) or array.astype(str)."
                ) from error
            raise InputError(f"{file.name} is corrupt or truncated: {error}.") from error
    return array


def _read_idx(file: InputFile) -> Array:
    data = file.sample + file.remainder.read()
    dtype, header_size = np.dtype(_IDX_DTYPES[data[2]]), 4 + 4 * data[3]
    shape = [int.from_bytes(data[start : start + 4], "big") for start in range(4, header_size, 4)]
    if len(data) != (expected_size := header_size + math.prod(shape) * dtype.itemsize):
        raise InputError(
            f"{file.name} has {len(data):,} bytes, but its IDX header declares {expected_size:,}. "
            "Copy or download it again."
        )
    return np.frombuffer(data, dtype, offset=header_size).reshape(shape)


def find_idx_labels(image_path: Path) -> Path | None:
    """Return train-labels-idx1-ubyte for train-images-idx3-ubyte, each with or without .gz."""
    stem = image_path.name.removesuffix(".gz")
    name, match_count = re.subn(r"images([-.])idx3", r"labels\1idx1", stem)
    paths = (image_path.with_name(name + suffix) for suffix in ("", ".gz") if match_count)
    return next((path for path in paths if expand_user_path(path).is_file()), None)


def select_arrays(
    source: str, arrays: dict[str, Array], requested_name: str | None
) -> tuple[Array, Array | None]:
    """Return the samples among the arrays of an .npz file, and their labels if unambiguous."""
    if requested_name is not None and requested_name not in arrays:
        raise InputError(
            f"{source} has no array {requested_name!r}. Set {format_parameter_name('array')} "
            f"to one of {', '.join(arrays)}."
        )
    data_name = requested_name or max(arrays, key=lambda name: arrays[name].size)
    label_shape = arrays[data_name].shape[:1]
    candidates = [
        name
        for name, array in arrays.items()
        if name != data_name and array.shape in (label_shape, (*label_shape, 1))
    ]
    candidates = list(filter(_LABEL_ARRAY_NAME.search, candidates)) or candidates
    if len(candidates) > 1:  # y_test belongs to x_test
        data_name_parts = set(data_name.split("_"))
        candidates = [name for name in candidates if data_name_parts & set(name.split("_"))]
    label_name = candidates[0] if len(candidates) == 1 else None
    label_note = f", with the labels in {label_name}" if label_name else ""
    logger.info(f"Selected the array {data_name} of {source}{label_note}.")
    return arrays[data_name], arrays[label_name] if label_name else None
