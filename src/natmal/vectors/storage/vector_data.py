"""The record that every vector format reads and writes."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from natmal.io.mapped_file import MappedFile
from natmal.utils.arrays import Float32Array, Int64Array, Matrix
from natmal.vectors.storage.subwords import Subwords


class DistinctWords(tuple[str, ...]):
    """Strings that are known to be distinct, so that `Vectors` skips its check for duplicates."""

    __slots__ = ()


class LsaParameters(NamedTuple):
    """The state, besides the word vectors, that an LSA model needs to project a document.

    Attributes
    ----------
    idf : ndarray of shape (word_count,)
        The inverse document frequency of each word.
    singular_values : ndarray of shape (component_count,)
        The singular value of each component.
    rotation : ndarray of shape (component_count, dim) or None
        The direction of each component in aligned vectors, as orthonormal rows. None means that
        the components are the columns of the vectors.
    """

    idf: Float32Array
    singular_values: Float32Array
    rotation: Matrix | None = None

    def apply_rotation(self, rotation: Matrix) -> LsaParameters:
        """Return the parameters for word vectors that were multiplied by `rotation`."""
        combined = rotation if self.rotation is None else self.rotation @ rotation
        return self._replace(rotation=combined)

    def convert_to_components(self, matrix: Matrix) -> Matrix:
        """Return rows in the space of the word vectors with one column per component."""
        return matrix if self.rotation is None else matrix @ self.rotation.T

    def convert_from_components(self, matrix: Matrix) -> Matrix:
        """Return rows with one column per component in the space of the word vectors."""
        return matrix if self.rotation is None else matrix @ self.rotation


@dataclass
class VectorData:
    """The content of a vector file.

    Attributes
    ----------
    words : DistinctWords
        The keys, in row order.
    matrix : ndarray of shape (word_count, dim)
        The vectors. They are float32 unless there are `scales`.
    counts : ndarray of shape (word_count,) or None
        The frequency of each word.
    tokenizer : dict or None
        The serialized tokenizer.
    settings : dict
        The record of training.
    dtype : str
        The type of the numbers in the file.
    subwords : Subwords or None
        The n-gram vectors.
    latent : LsaParameters or None
        The state of an LSA model.
    scales : ndarray of shape (word_count,) or None
        The row scales of an int8 `matrix`. Only a reader sets them.
    mapped_file : MappedFile or None
        The file that `matrix` or `subwords` is memory-mapped from.
    """

    words: DistinctWords
    matrix: Matrix
    counts: Int64Array | None = None
    tokenizer: dict[str, Any] | None = None
    settings: dict[str, Any] = field(default_factory=dict)
    dtype: str = "float32"
    subwords: Subwords | None = None
    latent: LsaParameters | None = None
    scales: Float32Array | None = None
    mapped_file: MappedFile | None = None
