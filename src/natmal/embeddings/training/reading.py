"""Read the corpus of a run with the right tokenizer, and check that it can be learned from."""

from __future__ import annotations

import warnings
from dataclasses import fields
from typing import TYPE_CHECKING

import numpy as np

from natmal.embeddings.training.parameters import is_explicit
from natmal.errors import NatmalWarning, SettingError, TrainingError
from natmal.io.tabular.parameters import TextTableParameters
from natmal.parameters import format_parameter_name
from natmal.text.config import CorpusParameters
from natmal.text.tokenizer import Tokenizer
from natmal.vectors.vectors import Vectors

if TYPE_CHECKING:
    from natmal.text.corpus import Corpus
    from natmal.utils.arrays import Int32Array

# The corpus parameters that select the texts of a file, before they are tokenized.
READER_PARAMETER_NAMES = (
    *(field.name for field in fields(TextTableParameters)),
    "group_column",
    "order_column",
    "plain_text",
)

# Fractions of the tokens that share their line with another token. Purchase histories with many
# single-item baskets are valid, so a fraction between the two only gives a warning.
_MIN_CONTEXT_FRACTION, _LOW_CONTEXT_FRACTION = 0.1, 0.5
_SCAN_BLOCK_SIZE = 1 << 20


class ReadingParameters(CorpusParameters):
    """A run's corpus parameters, whose tokenizer matches that of its `init` or checkpoint."""

    def __init__(
        self,
        parameters: CorpusParameters,
        initial_vectors: Vectors | None,
        tokenizer_version: int,
    ) -> None:
        names = (field.name for field in fields(CorpusParameters))
        super().__init__(**{name: getattr(parameters, name) for name in names})
        self._tokenizer_version = tokenizer_version
        # Only natmal's own models record how their words were tokenized.
        self._stored_tokenizer = None
        if initial_vectors is not None and "method" in initial_vectors.settings:
            self._stored_tokenizer = initial_vectors.tokenizer

    def create_tokenizer(self, for_token_lists: bool = False) -> Tokenizer:
        """Create the tokenizer, or raise `SettingError` if a parameter contradicts `init`."""
        requested = super().create_tokenizer(for_token_lists)
        if self._stored_tokenizer is None:
            requested.version = self._tokenizer_version
            return requested
        stored = Tokenizer.from_dict(self._stored_tokenizer.to_dict())
        stored.function = requested.function or self._stored_tokenizer.function
        differences = {
            "tokenizer": stored.kind != requested.kind and not for_token_lists,
            "stop_words": stored.stop_words != requested.stop_words,
            "pos": stored.pos != requested.pos,
            "user_dictionary": stored.user_dictionary != requested.user_dictionary,
        }
        for name, is_different in differences.items():
            if is_different and is_explicit(getattr(self, name)):
                raise SettingError(
                    f"{format_parameter_name(name)} conflicts with the {stored.kind} tokenizer of "
                    f"the vectors passed as {format_parameter_name('init')}, which also reads the "
                    f"new corpus. Omit {name}."
                )
        return stored


def check_context_fraction(corpus: Corpus, *, is_sharded: bool = False) -> None:
    """Raise `TrainingError` if nearly every token is alone in its line, and warn if most are."""
    token_count = int(corpus.vocabulary.counts.sum())
    line_count = len(corpus.ids) - token_count
    if 1 - line_count / token_count >= _LOW_CONTEXT_FRACTION:
        return  # A line has at most one isolated token, so ordinary text needs no scan.
    if is_sharded:  # The ids are on the workers. Each token beyond one per line makes a pair.
        fraction = max(0, 2 * (1 - line_count / corpus.token_count))
    else:
        fraction = 1 - _count_isolated_tokens(corpus.ids) / token_count
    if fraction >= _LOW_CONTEXT_FRACTION:
        return
    finding = (
        f"Only {fraction:.2%} of the tokens share a line with another word"
        if fraction
        else "No line has two words to learn from"
    )
    message = (
        f"{finding}, and a word is learned from the others in its line or row. For an event log "
        f"with one item per row, set {format_parameter_name('group_column')} to the user or "
        f"session and {format_parameter_name('order_column')} to the time. Otherwise put each "
        f"sentence on one line, or lower {format_parameter_name('min_count')}."
    )
    if fraction < _MIN_CONTEXT_FRACTION:
        raise TrainingError(message)
    warnings.warn(message, NatmalWarning, stacklevel=2)


def _count_isolated_tokens(ids: Int32Array) -> int:
    """Count the tokens between two line ends. `ids` ends with a line end."""
    isolated_count = int(ids[0] >= 0 > ids[1])
    for start in range(0, len(ids), _SCAN_BLOCK_SIZE):
        is_line_end = ids[start : start + _SCAN_BLOCK_SIZE + 2] < 0
        isolated_count += int(
            np.count_nonzero(is_line_end[:-2] & ~is_line_end[1:-1] & is_line_end[2:])
        )
    return isolated_count
