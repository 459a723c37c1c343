"""The tokenizer. A model stores it, so that queries are tokenized as the corpus was."""

import logging
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import compress, groupby
from typing import TYPE_CHECKING, Any

from natmal.errors import InputError, SettingError
from natmal.text.validation import convert_to_text, convert_to_tokens, is_token_list
from natmal.utils.formatting import format_truncated_list
from natmal.utils.resources import resolve_thread_count

if TYPE_CHECKING:
    from natmal.text.korean import KiwiAnalyzer

TOKENIZER_KINDS = ("words", "space", "kiwi")
NORMALIZING_KINDS = ("words", "kiwi")  # these fold case, and drop punctuation and markup
TOKENIZER_VERSION = 2
MAX_TOKEN_BYTES = 1000
WHITESPACE = " \t\n\r\v\f"

type TokenizerFunction = Callable[[str], Iterable[str]]
type PhraseScores = Mapping[tuple[str, str], float]  # the pairs that one pass joins, with NPMI

_NON_WHITESPACE_PATTERN = re.compile(f"[^{WHITESPACE}]+")

_logger = logging.getLogger(__name__)


class Tokenizer:
    """Splits a text, drops stop words and overlong tokens, then joins phrases.

    Parameters
    ----------
    kind : {"words", "space", "kiwi"} or callable, default="words"
        The splitting rule, or a function from a text to its tokens.
    stop_words : iterable of str, default=()
        The words to drop. They are normalized as query words are.
    pos : sequence of str, default=()
        For "kiwi": prefixes of the part-of-speech tags to keep.
    user_dictionary : str, default=""
        For "kiwi": the content of a user dictionary in Kiwi's format.
    phrases : sequence of dict, default=()
        For each pass, the pairs of tokens to join and their scores.
    version : {1, 2}, default=2
        The version of the rules. In version 1, HTML markup is ordinary text.

    Attributes
    ----------
    kind : str
        "words", "space", "kiwi" or "callable".
    function : callable or None
        The function of a "callable" tokenizer. Set it again after loading a model.
    phrases : list of dict
        For each pass, the pairs of tokens that are joined and their NPMI.

    Raises
    ------
    SettingError
        If `kind` is neither a known name nor a callable.

    Examples
    --------
    >>> list(Tokenizer(stop_words=["the"]).tokenize(["The cat<br>sat."]))
    [['cat', 'sat']]
    """

    def __init__(
        self,
        kind: str | TokenizerFunction = "words",
        *,
        stop_words: Iterable[str] = (),
        pos: Sequence[str] = (),
        user_dictionary: str = "",
        phrases: Sequence[PhraseScores] = (),
        version: int = TOKENIZER_VERSION,
    ) -> None:
        if not (callable(kind) or kind in TOKENIZER_KINDS):
            raise SettingError(
                f"A tokenizer is {', '.join(TOKENIZER_KINDS)} or a function, not {kind!r}."
            )
        self.kind = "callable" if callable(kind) else kind
        self.function = kind if callable(kind) else None
        self.function_name = getattr(kind, "__name__", type(kind).__name__)
        self.version = version
        self.pos = tuple(pos)
        self.user_dictionary = user_dictionary
        self.phrases = list(phrases)
        self.stop_words = frozenset(map(self.normalize_word, stop_words))
        self._analyzer: KiwiAnalyzer | None = None

    @property
    def strips_markup(self) -> bool:
        """Whether HTML tags are dropped and character references decoded."""
        return self.version >= 2 and self.kind in NORMALIZING_KINDS

    def tokenize(self, texts: Iterable[Any]) -> Iterator[list[str]]:
        """Yield the tokens of each text.

        Parameters
        ----------
        texts : iterable of str or of token lists
            A missing text has no tokens. A token list holds strings or integer ids, and is not
            split again.

        Yields
        ------
        list of str
            The tokens of one text, without stop words and with phrases joined.

        Raises
        ------
        InputError
            If `texts` is a single string or a table, or contains an unsupported type.
        """
        if isinstance(texts, str):
            raise InputError("Pass a list of texts, not one string: [text].")
        # Iterating over a data frame or a dict would yield its column names.
        if not is_token_list(texts) or hasattr(texts, "columns"):
            raise InputError(f"Pass a list or a column of texts, not a {type(texts).__name__}.")
        yield from map(self._filter_and_join, self._split_texts(texts))

    def tokenize_training_texts(self, texts: Iterable[Any]) -> Iterator[list[str]]:
        """Yield the tokens of each text, then log the word list entries that matched nothing.

        Parameters
        ----------
        texts : iterable of str or of token lists
            As for `tokenize`.

        Yields
        ------
        list of str
            The tokens of one text, as from `tokenize`.
        """
        seen_tokens: set[str] = set()
        for raw_tokens in self._split_texts(texts):
            if self.stop_words or self.user_dictionary:
                seen_tokens.update(raw_tokens)
            yield self._filter_and_join(raw_tokens)
        self.log_unmatched_entries(lambda tokens: [token in seen_tokens for token in tokens])

    def split_lines(self, lines: Iterable[str], threads: int = -1) -> Iterator[list[str]]:
        """Split each line into tokens, without dropping or joining any.

        Parameters
        ----------
        lines : iterable of str
            Texts that contain no newline.
        threads : int, default=-1
            The thread count for Kiwi, if this call loads it. -1 uses all cores.

        Returns
        -------
        iterator of list of str
            The tokens of each line.

        Raises
        ------
        SettingError
            If the tokenizer is a function that was not set again after loading.
        """
        if self.strips_markup:
            lines = map(self.strip_markup, lines)
        if self.kind == "words":
            from natmal.text.word_splitter import split_words

            return map(split_words, lines)
        if self.kind == "space":
            return map(_NON_WHITESPACE_PATTERN.findall, lines)
        if self.kind == "kiwi":
            from natmal.text.korean import KiwiAnalyzer

            if self._analyzer is None:
                thread_count = resolve_thread_count(threads)
                self._analyzer = KiwiAnalyzer(self.pos, self.user_dictionary, thread_count)
            return self._analyzer.split_texts(lines)
        function = self.function
        if function is None:
            raise SettingError(
                f"This model was trained with a Python tokenizer, {self.function_name}, which a "
                "file cannot store. Pass token lists, or set the function again: "
                "vectors.tokenizer.function = ..., or classifier.tokenizer_.function = ..."
            )
        return (convert_to_tokens(function(line)) if line.strip() else [] for line in lines)

    def strip_markup(self, text: str) -> str:
        """Drop HTML tags and decode character references, if `strips_markup` is true.

        Parameters
        ----------
        text : str
            One or more lines.

        Returns
        -------
        str
            The same number of lines.
        """
        if ("<" in text or "&" in text) and self.strips_markup:
            from natmal.text import markup

            return markup.strip_markup(text)
        return text

    def normalize_word(self, word: str) -> str:
        """Return a query word as it would appear in the vocabulary.

        Parameters
        ----------
        word : str
            A word or phrase.

        Returns
        -------
        str
            Its tokens joined by underscores ("New York" is new_york), or `word` if it has none.
        """
        if self.kind not in NORMALIZING_KINDS or (
            word.islower() and word.isascii() and word.isalnum()
        ):
            return word
        from natmal.text.word_splitter import fold_case, split_words

        text = self.strip_markup(convert_to_text(word))
        tokens = split_words(text) if self.kind == "words" else fold_case(text).split()
        return "_".join(tokens) or word

    def log_unmatched_entries(self, find_tokens: Callable[[list[str]], Iterable[bool]]) -> None:
        """Log the stop words and dictionary entries that do not occur in the training text.

        Parameters
        ----------
        find_tokens : callable
            Returns, for each of a list of tokens, whether the text has it before filtering.
        """
        entries = {"Stop words": sorted(self.stop_words)}
        if self.user_dictionary:
            from natmal.text.word_lists import list_dictionary_lemmas

            lemmas = map(self.normalize_word, list_dictionary_lemmas(self.user_dictionary))
            entries["Dictionary entries"] = list(dict.fromkeys(lemmas))
        for description, words in entries.items():
            words = _filter_by_length(words)
            is_unmatched = (not is_found for is_found in find_tokens(words)) if words else ()
            if unmatched := list(compress(words, is_unmatched)):
                _logger.info(
                    f"{description} that matched nothing: {len(unmatched):,} of {len(words):,} "
                    f"({format_truncated_list(unmatched)})."
                )

    def to_dict(self) -> dict[str, Any]:
        """Return the JSON object that model files store, which docs/tokenizers.md specifies.

        Returns
        -------
        dict
            The version, the kind, and each other field that is not empty.
        """
        optional_fields = {
            "function": self.function_name if self.kind == "callable" else None,
            "stop_words": sorted(self.stop_words),
            "pos": list(self.pos),
            "user_dictionary": self.user_dictionary,
            "phrases": [[[*pair, npmi] for pair, npmi in pairs.items()] for pairs in self.phrases],
        }
        # The lowest version with these rules, so that older releases open what they can.
        required_fields = {"version": self.version if self.strips_markup else 1, "kind": self.kind}
        return required_fields | {name: value for name, value in optional_fields.items() if value}

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> Tokenizer:
        """Restore a tokenizer, with the rules of the version that was stored.

        Parameters
        ----------
        stored : dict
            A result of `to_dict`. Unknown keys are ignored.

        Returns
        -------
        Tokenizer
            The tokenizer. A "callable" one has no function.

        Raises
        ------
        InputError
            If `stored` is corrupt or has a later version.
        """
        try:
            if stored["version"] > TOKENIZER_VERSION:
                raise InputError(
                    f"This model's tokenizer has version {stored['version']}, and this natmal "
                    f"reads up to version {TOKENIZER_VERSION}. Upgrade natmal."
                )
            is_callable = stored["kind"] == "callable"
            tokenizer = cls(
                "space" if is_callable else stored["kind"],
                pos=stored.get("pos", ()),
                user_dictionary=stored.get("user_dictionary", ""),
                phrases=[
                    {(first, second): npmi for first, second, npmi in pairs}
                    for pairs in stored.get("phrases", ())
                ],
                version=stored["version"],
            )
            tokenizer.stop_words = frozenset(stored.get("stop_words", ()))
            if is_callable:
                tokenizer.kind, tokenizer.function_name = "callable", stored["function"]
        except InputError:
            raise
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(f"This model's tokenizer is corrupt: {error!r}.") from error
        return tokenizer

    def _split_texts(self, texts: Iterable[Any]) -> Iterator[list[str]]:
        for is_tokenized, items in groupby(texts, is_token_list):
            if is_tokenized:
                yield from map(convert_to_tokens, items)
            else:
                yield from self.split_lines(map(convert_to_text, items))

    def _filter_and_join(self, raw_tokens: list[str]) -> list[str]:
        tokens = _filter_by_length(raw_tokens)
        if self.stop_words:
            tokens = [token for token in tokens if token not in self.stop_words]
        for pairs in self.phrases:
            tokens = _join_pairs(tokens, pairs)
        return tokens

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_analyzer": None}  # Kiwi cannot be copied or pickled

    def __repr__(self) -> str:
        return f"Tokenizer({self.function_name if self.kind == 'callable' else repr(self.kind)})"


def _filter_by_length(tokens: list[str]) -> list[str]:
    """Drop empty tokens and those over MAX_TOKEN_BYTES. A character has at most four bytes."""
    if all(tokens) and 4 * max(map(len, tokens), default=0) <= MAX_TOKEN_BYTES:
        return list(tokens)
    return [token for token in tokens if 0 < len(token.encode(errors="replace")) <= MAX_TOKEN_BYTES]


def _join_pairs(tokens: list[str], pairs: PhraseScores) -> list[str]:
    """Join pairs from left to right. Each token is part of at most one pair."""
    joined: list[str] = []
    is_last_joinable = False
    for token in tokens:
        if is_last_joinable and (joined[-1], token) in pairs:
            joined[-1] += f"_{token}"
            is_last_joinable = False
        else:
            joined.append(token)
            is_last_joinable = True
    return joined
