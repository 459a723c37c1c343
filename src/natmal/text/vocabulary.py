"""The words of a corpus, and the encoding of texts as their ids."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, repeat
from typing import Any

import numpy as np
from numpy.typing import NDArray

from natmal.parameters import create_integer_constraint
from natmal.text.tokenizer import Tokenizer
from natmal.utils.padding import pad_sequences


@dataclass(frozen=True, eq=False, repr=False)
class Vocabulary:
    """Words and their counts. The id of a word is its index in `words`.

    Parameters
    ----------
    words : list of str
        The words. `read` puts the most frequent first, and orders ties by code point.
    counts : ndarray of int64, of shape (len(words),)
        The number of occurrences of each word.
    tokenizer : Tokenizer, default=Tokenizer("space")
        Splits the texts to encode.

    Attributes
    ----------
    key_to_index : dict of str to int
        The id of each word.
    unknown_id : int
        The id of unknown words, `len(words)`.
    padding_id : int
        The id of padding, `len(words) + 1`.

    Examples
    --------
    >>> vocabulary = Vocabulary.read(["The cat saw the dog."])
    >>> vocabulary.words
    ['the', 'cat', 'dog', 'saw']
    >>> vocabulary.encode(["the owl and the dog"])
    [[0, 0, 2]]
    """

    words: list[str]
    counts: NDArray[np.int64]
    tokenizer: Tokenizer = field(default_factory=lambda: Tokenizer("space"))

    @classmethod
    def read(cls, corpus: Any, *, min_count: int = 1, **parameters: Any) -> Vocabulary:
        """Count the words of a corpus.

        Parameters
        ----------
        corpus : path-like or iterable
            A path, a data frame, or an iterable of paths, texts or token lists. A token is a
            string or an integer id.
        min_count : int, default=1
            Exclude words that occur fewer times than this.
        **parameters
            The reading and tokenization parameters of `Word2Vec`, such as `tokenizer`,
            `stop_words`, `phrases`, `max_vocab`, `encoding` and `text_column`.

        Returns
        -------
        Vocabulary
            The words, most frequent first.

        Raises
        ------
        InputError
            If the corpus cannot be read or has no words.
        SettingError
            If a parameter is invalid, or no word reaches `min_count`.
        """
        # Deferred because these import Numba.
        from natmal.text.config import CorpusParameters
        from natmal.text.corpus_reader import CorpusReader
        from natmal.text.vocabulary_builder import count_tokens, select_vocabulary

        config = CorpusParameters(min_count=min_count, **parameters)
        encoded, tokenizer = count_tokens(CorpusReader(corpus, config), config)
        word_ids, words = select_vocabulary(encoded, min_count, config.max_vocab)
        return cls(words, encoded.counts[word_ids], tokenizer)

    def __len__(self) -> int:
        return len(self.words)

    @cached_property
    def key_to_index(self) -> dict[str, int]:
        """The id of each word."""
        return {word: index for index, word in enumerate(self.words)}

    @property
    def unknown_id(self) -> int:
        """The id of words that are not in the vocabulary."""
        return len(self)

    @property
    def padding_id(self) -> int:
        """The id that `encode_padded` appends to short texts."""
        return len(self) + 1

    def encode(self, texts: Iterable[Any], *, unknown: bool = False) -> list[list[int]]:
        """Convert texts to lists of ids.

        Parameters
        ----------
        texts : iterable of str or of token lists
            The texts to encode.
        unknown : bool, default=False
            If true, unknown words get `unknown_id`. Otherwise they are dropped.

        Returns
        -------
        list of list of int
            The ids of each text.
        """
        get_id, unknown_id = self.key_to_index.get, self.unknown_id
        token_lists = self.tokenizer.tokenize(texts)
        sequences = (list(map(get_id, tokens, repeat(unknown_id))) for tokens in token_lists)
        return [
            ids
            if unknown or unknown_id not in ids
            else [word_id for word_id in ids if word_id != unknown_id]
            for ids in sequences
        ]

    def encode_padded(
        self, texts: Iterable[Any], length: int | None = None, *, unknown: bool = False
    ) -> NDArray[np.int32]:
        """Convert texts to a matrix of ids.

        Parameters
        ----------
        texts : iterable of str or of token lists
            The texts to encode.
        length : int or None, default=None
            The number of columns. None uses the length of the longest text.
        unknown : bool, default=False
            If true, unknown words get `unknown_id`. Otherwise they are dropped.

        Returns
        -------
        ndarray of int32, of shape (text_count, length)
            A row for each text, truncated, or padded on the right with `padding_id`.

        Raises
        ------
        SettingError
            If `length` is not a non-negative integer.
        """
        sequences = self.encode(texts, unknown=unknown)
        if length is None:
            length = max(map(len, sequences), default=0)
        create_integer_constraint(0).check("length", length)
        lengths = np.fromiter(map(len, sequences), np.intp, len(sequences))
        ids = np.fromiter(chain.from_iterable(sequences), np.int32)
        return pad_sequences(ids, lengths.cumsum() - lengths, lengths, length, self.padding_id)

    def one_hot(self, text: str | Iterable[str | int], *, unknown: bool = False) -> Any:
        """Convert the tokens of one text to one-hot vectors.

        Parameters
        ----------
        text : str or token list
            The text to encode.
        unknown : bool, default=False
            If true, unknown words have a 1 in an extra last column. Otherwise their rows are zero.

        Returns
        -------
        scipy.sparse.csr_array of int32
            A row for each token and a column for each word.
        """
        from scipy.sparse import csr_array

        ids = np.array(self.encode([text], unknown=True)[0], np.int32)
        csr_arrays = np.ones(len(ids), np.int32), ids, np.arange(len(ids) + 1, dtype=np.int32)
        matrix = csr_array(csr_arrays, shape=(len(ids), len(self) + 1))
        return matrix if unknown else matrix[:, :-1]
