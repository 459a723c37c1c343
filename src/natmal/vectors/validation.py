"""Validation of arguments that are `Vectors` or the path of a vector file."""

from natmal.errors import InputError
from natmal.io.files import PathLike
from natmal.parameters import PATH, Constraint
from natmal.vectors.vectors import Vectors

FILE_OR_VECTORS = Constraint(
    "a file or Vectors", lambda value: isinstance(value, Vectors) or PATH.accepts(value)
)


def resolve_vectors(source: PathLike | Vectors, *, mmap: bool | None = False) -> Vectors:
    """Return the validated vectors for the value of a `FILE_OR_VECTORS` parameter.

    By default a file is not memory-mapped: training may write its output to the same path, and
    Windows cannot replace a mapped file. `mmap` is passed to `Vectors.load`.
    """
    vectors = source if isinstance(source, Vectors) else Vectors.load(source, mmap=mmap)
    vectors.check_finite()
    return vectors


def check_vectors(value: object) -> None:
    """Raise `InputError` unless `value` is a `Vectors`."""
    if not isinstance(value, Vectors):
        raise InputError(
            "Expected Vectors, such as model.vectors, Vectors.load(path) or "
            f"Vectors(words, matrix), not a {type(value).__name__}."
        )
