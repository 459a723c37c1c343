"""A corpus as integer ids. The text is read and tokenized once, and training uses only the ids."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from natmal.text.config import CorpusParameters
from natmal.text.corpus_reader import CorpusReader
from natmal.text.tokenizer import Tokenizer
from natmal.text.vocabulary import Vocabulary
from natmal.text.vocabulary_builder import (
    count_tokens,
    renumber_ids,
    select_vocabulary,
)
from natmal.utils.formatting import format_count
from natmal.utils.resources import resolve_thread_count


@dataclass(frozen=True, eq=False, repr=False)
class Corpus:
    """A tokenized corpus.

    Attributes
    ----------
    vocabulary : Vocabulary
        The selected words and their counts.
    ids : ndarray of int32
        Indices into the vocabulary, with -1 after each line or row. They are memory-mapped.
    token_count : int
        The number of tokens, including rare words but not stop words.
    tokenizer : Tokenizer
        The tokenizer, with the phrases that were detected.
    name : str
        The name of the source, for messages.
    """

    vocabulary: Vocabulary
    ids: NDArray[np.int32]
    token_count: int
    tokenizer: Tokenizer
    name: str = "the corpus"

    @classmethod
    def read(
        cls,
        source: Any,
        parameters: CorpusParameters,
        *,
        keep_rare_words: bool = False,
        known_words: Collection[str] = (),
    ) -> Corpus:
        """Read and tokenize a corpus.

        Parameters
        ----------
        source : path-like or iterable
            A path, or an iterable of paths, texts or token lists.
        parameters : CorpusParameters
            How to read, tokenize and count.
        keep_rare_words : bool, default=False
            If true, `parameters.min_count` applies only to phrases.
        known_words : collection of str, default=()
            Words to keep regardless of their counts.

        Returns
        -------
        Corpus
            The vocabulary and the ids.
        """
        reader = CorpusReader(source, parameters)
        encoded, tokenizer = count_tokens(reader, parameters)
        min_count = 1 if keep_rare_words else parameters.min_count
        word_ids, words = select_vocabulary(encoded, min_count, parameters.max_vocab, known_words)
        thread_count = resolve_thread_count(parameters.threads)
        ids = renumber_ids(encoded, word_ids, np.arange(len(words)), -1, thread_count)
        vocabulary = Vocabulary(words, encoded.counts[word_ids], tokenizer)
        return cls(vocabulary, ids.memory_map(), int(encoded.counts.sum()), tokenizer, reader.name)

    @property
    def fingerprint_data(self) -> Any:
        """An array or JSON value that, with the vocabulary, identifies this corpus."""
        return self.ids

    def format_summary(self) -> str:
        """Return a sentence with the token count, the vocabulary size and its coverage."""
        coverage = self.vocabulary.counts.sum() / self.token_count
        return (
            f"Read {format_count(self.token_count, 'token')} and kept "
            f"{format_count(len(self.vocabulary), 'word')}, covering {coverage:.1%} of the text."
        )
