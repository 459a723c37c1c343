"""Word vectors as a PyTorch embedding layer."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import TYPE_CHECKING, Any

import numpy as np

from natmal.errors import InputError
from natmal.neural.sequences import PADDING_ID, Sequences
from natmal.parameters import create_integer_constraint
from natmal.utils.dependencies import require_extra
from natmal.vectors.pooling import iter_token_batches
from natmal.vectors.storage.key_index import KeyIndex, TokenIndex
from natmal.vectors.validation import check_vectors
from natmal.vectors.vectors import Vectors

if TYPE_CHECKING:
    from torch import Tensor, nn

_FIRST_WORD_ID = 2


@dataclass(frozen=True)
class TextEncoder:
    """Converts texts to the input ids of the layer that `embedding_layer` returns.

    Parameters
    ----------
    vectors : Vectors
        The vocabulary and the tokenizer. Word `i` has the id `i + 2`.

    Attributes
    ----------
    padding_id : int
        The id of padding, 0.
    unknown_id : int
        The id of out-of-vocabulary words, 1.

    Examples
    --------
    >>> from natmal import Vectors, embedding_layer
    >>> _, encode = embedding_layer(Vectors(["warm", "film"], [[1, 0], [0, 1]]))
    >>> encode(["a warm film", "film"]).tolist()
    [[1, 2, 3], [3, 0, 0]]
    """

    vectors: Vectors
    padding_id = PADDING_ID
    unknown_id = _FIRST_WORD_ID - 1

    def __call__(self, texts: Iterable[Any], length: int | None = None) -> Tensor:
        """Convert texts to a batch of token ids.

        Parameters
        ----------
        texts : iterable of str or of token lists
            The texts to encode.
        length : int or None, default=None
            Pad or truncate every row to this many ids. None pads to the longest text.

        Returns
        -------
        torch.Tensor of shape (text_count, length)
            The ids, padded on the right with `padding_id`.
        """
        import torch

        if length is not None:
            create_integer_constraint(1).check("length", length)
        token_lists = (tokens[:length] for tokens in self.vectors.tokenizer.tokenize(texts))
        word_indices, lengths = [np.empty(0, np.intp)], list[int]()
        for batch in iter_token_batches(token_lists):  # an unknown word has the index -1
            word_indices.append(self._word_index.find_rows(list(chain.from_iterable(batch))))
            lengths += map(len, batch)
        ids = np.concatenate(word_indices) + _FIRST_WORD_ID
        sequences = Sequences(ids, np.cumsum([0, *lengths]))
        return torch.from_numpy(sequences.pad_rows(np.arange(len(lengths)), length or 1))

    @cached_property
    def _word_index(self) -> KeyIndex:
        return TokenIndex(self.vectors.words)

    def to_vectors(self, layer: nn.Embedding) -> Vectors:
        """Export the current weights of a layer as word vectors.

        Parameters
        ----------
        layer : torch.nn.Embedding
            The layer that was returned with this encoder, typically after training.

        Returns
        -------
        Vectors
            The encoder's words, counts and tokenizer, with the layer's rows.

        Raises
        ------
        InputError
            If the layer's row count does not match the encoder's vocabulary.
        """
        vectors = self.vectors
        if layer.num_embeddings != (row_count := len(vectors) + _FIRST_WORD_ID):
            raise InputError(
                f"The layer has {layer.num_embeddings:,} rows, but this encoder's has "
                f"{row_count:,}."
            )
        matrix = layer.weight.detach()[_FIRST_WORD_ID:].float().cpu().numpy()
        return Vectors(vectors, matrix, counts=vectors.counts, tokenizer=vectors.tokenizer)


def embedding_layer(
    vectors: Vectors, *, freeze: bool = True, sparse: bool = False
) -> tuple[nn.Embedding, TextEncoder]:
    """Create a PyTorch embedding layer from word vectors.

    Parameters
    ----------
    vectors : Vectors
        The word vectors, which are copied.
    freeze : bool, default=True
        Whether to exclude the weights from training.
    sparse : bool, default=False
        Whether the layer has sparse gradients, as `torch.optim.SparseAdam` requires.

    Returns
    -------
    layer : torch.nn.Embedding
        Row 0 is padding and stays zero. Row 1 is for unknown words and is initialized to the mean
        of all vectors. Row `i + 2` is the vector of word `i`.
    encoder : TextEncoder
        Converts texts to the layer's input ids.

    Raises
    ------
    MissingExtraError
        If PyTorch is not installed.
    InputError
        If the vectors contain NaN or infinity.

    Examples
    --------
    >>> from natmal import Vectors, embedding_layer
    >>> layer, encode = embedding_layer(Vectors(["warm", "film"], [[1, 0], [0, 1]]))
    >>> layer(encode(["warm film"])).tolist()
    [[[1.0, 0.0], [0.0, 1.0]]]
    """
    require_extra("The embedding layer")
    import torch

    check_vectors(vectors)
    vectors.check_finite()
    mean = vectors.matrix.sum(axis=0, dtype=np.float64) / max(len(vectors), 1)
    weights = np.vstack([np.zeros(vectors.dim), mean, vectors.matrix], dtype=np.float32)
    layer: nn.Embedding = torch.nn.Embedding.from_pretrained(  # type: ignore[no-untyped-call]
        torch.from_numpy(weights), freeze=freeze, padding_idx=PADDING_ID, sparse=sparse
    )
    return layer, TextEncoder(vectors)
