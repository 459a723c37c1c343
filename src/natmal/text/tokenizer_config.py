"""The parameters of tokenization."""

import os
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from natmal.errors import SettingError
from natmal.io.files import PathLike
from natmal.parameters import (
    PATH,
    THREADS,
    Constraint,
    Parameters,
    declare_parameter,
    format_parameter_name,
)
from natmal.text.tokenizer import NORMALIZING_KINDS, TOKENIZER_KINDS, Tokenizer, TokenizerFunction
from natmal.text.validation import convert_to_tokens, is_token

TOKENIZER = Constraint(
    f"one of {', '.join(TOKENIZER_KINDS)}, or a Python function",
    lambda value: callable(value) or value in TOKENIZER_KINDS,
)
_FILE_OR_WORDS = Constraint(
    "a file or a list of words",
    lambda value: (
        PATH.accepts(value) or (isinstance(value, Collection) and all(map(is_token, value)))
    ),
)
_TAG_PREFIXES = Constraint(
    "tags such as NNG,NNP,V",
    lambda value: isinstance(value, Collection) and all(isinstance(tag, str) for tag in value),
)


@dataclass(kw_only=True, eq=False)
class TokenizerParameters(Parameters):
    """The parameters that determine how a text is split into tokens."""

    tokenizer: str | TokenizerFunction = declare_parameter(
        "words",
        TOKENIZER,
        "words for raw text, space for tokenized text, kiwi for Korean morphemes",
    )
    stop_words: PathLike | Collection[str] | Collection[int] | None = declare_parameter(
        None, _FILE_OR_WORDS, "a file of words to exclude: one per line, CSV or a JSON array"
    )
    pos: str | Sequence[str] | None = declare_parameter(
        None,
        _TAG_PREFIXES,
        "for kiwi: keep only tags that start with one of these, such as NNG,NNP,V",
    )
    user_dictionary: PathLike | None = declare_parameter(
        None, PATH, "for kiwi: a file of words not to split, one per line with an optional tag"
    )
    threads: int = declare_parameter(-1, THREADS, "the number of threads; -1 uses all cores")

    def validate_parameters(self) -> None:
        """Raise `SettingError` if a parameter is invalid or requires another tokenizer."""
        super().validate_parameters()
        for name in ("pos", "user_dictionary"):
            if getattr(self, name) is not None and self.tokenizer != "kiwi":
                raise SettingError(
                    f"{format_parameter_name(name)} needs the kiwi tokenizer (--tokenizer kiwi)."
                )

    def create_tokenizer(self, for_token_lists: bool = False) -> Tokenizer:
        """Create the tokenizer, reading the files that the parameters name.

        Parameters
        ----------
        for_token_lists : bool, default=False
            Whether the input is already tokenized. The tokenizer is then "space".

        Returns
        -------
        Tokenizer
            A tokenizer of the latest version.
        """
        if for_token_lists:
            return Tokenizer("space", stop_words=self._read_stop_words(is_normalized=False))
        kind = self.tokenizer or "words"  # a classifier's default is None
        tags = self.pos if isinstance(self.pos, str) else ",".join(self.pos or ())
        user_dictionary = ""
        if self.user_dictionary:
            from natmal.text.word_lists import read_user_dictionary

            user_dictionary = read_user_dictionary(self.user_dictionary)
        return Tokenizer(
            kind,
            stop_words=self._read_stop_words(is_normalized=kind in NORMALIZING_KINDS),
            pos=tags.upper().replace(",", " ").split(),
            user_dictionary=user_dictionary,
        )

    def _read_stop_words(self, is_normalized: bool) -> list[str]:
        if self.stop_words is None:
            return []
        from natmal.text.word_lists import read_stop_words, remove_tag

        if isinstance(self.stop_words, str | os.PathLike):
            words = read_stop_words(self.stop_words, is_normalized)
        else:
            words = convert_to_tokens(self.stop_words)
        return list(map(remove_tag, words)) if is_normalized else words
