"""Korean morphological analysis with Kiwi."""

import ctypes
import os
import re
import tempfile
import weakref
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from natmal.errors import InputError, MissingExtraError
from natmal.text.pos_tags import PUNCTUATION_TAGS, check_tag_prefixes
from natmal.text.word_splitter import normalize_unicode
from natmal.utils.signals import use_default_signal_handlers

# Kiwi's run time is superlinear in the text length, so a long text is split into segments, at a
# sentence boundary if possible.
_SEGMENT_PATTERN = re.compile(r"(?s).{1,5000}\Z|.{1,5000}[.?!]\s|.{1,5000}\s|.{5000}")


class KiwiAnalyzer:
    """Splits texts into morphemes. A verb becomes its lemma, so 배우다 differs from 배우.

    Parameters
    ----------
    pos : sequence of str
        Prefixes of the tags to keep. If empty, everything but punctuation is kept.
    user_dictionary : str
        The content of a user dictionary in Kiwi's format. The default tag is NNP.
    thread_count : int
        The size of Kiwi's thread pool.
    """

    def __init__(self, pos: Sequence[str], user_dictionary: str, thread_count: int) -> None:
        check_tag_prefixes(pos)
        try:
            from kiwipiepy import Kiwi
        except ImportError as error:
            raise MissingExtraError("The kiwi tokenizer", "korean") from error
        with use_default_signal_handlers():
            self._kiwi = Kiwi(num_workers=thread_count)
        self._has_thread_pool = True
        _live_analyzers.add(self)
        self._tag_prefixes = tuple(pos)
        if user_dictionary:
            self._load_user_dictionary(user_dictionary)
        with use_default_signal_handlers():
            self._kiwi.tokenize("")  # the first call builds Kiwi's tables

    def split_texts(self, texts: Iterable[str]) -> Iterator[list[str]]:
        """Yield the tokens of each text."""
        is_last_segment: deque[bool] = deque()

        def iter_segments() -> Iterator[str]:
            for text in texts:
                normalized = normalize_unicode(text).encode(errors="replace").decode()
                segments = _SEGMENT_PATTERN.findall(normalized) or [""]
                is_last_segment.extend([*[False] * (len(segments) - 1), True])
                yield from segments

        # Kiwi reads ahead in an iterable and analyzes it in the thread pool. It analyzes a single
        # string on the calling thread.
        analyze = partial(self._kiwi.tokenize, compatible_jamo=True)
        segments = iter_segments()
        tokens: list[str] = []
        for morphemes in analyze(segments) if self._has_thread_pool else map(analyze, segments):
            tokens += self._select_tokens(morphemes)
            if is_last_segment.popleft():
                yield tokens
                tokens = []

    def detach_thread_pool(self) -> None:
        """Stop using the thread pool, whose threads do not exist in a forked process."""
        self._has_thread_pool = False
        # Kiwi's destructor would wait for those threads forever, also at interpreter exit.
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(self._kiwi))

    def _select_tokens(self, morphemes: list[Any]) -> list[str]:
        if prefixes := self._tag_prefixes:
            lemmas = [morpheme.lemma for morpheme in morphemes if morpheme.tag.startswith(prefixes)]
        else:  # Kiwi tags ㅋㅋ and foreign scripts as symbols
            lemmas = [
                morpheme.lemma
                for morpheme in morphemes
                if morpheme.tag not in PUNCTUATION_TAGS or any(map(str.isalnum, morpheme.form))
            ]
        return "\n".join(lemmas).casefold().replace(" ", "_").split()

    def _load_user_dictionary(self, user_dictionary: str) -> None:
        lines = (line.strip() for line in normalize_unicode(user_dictionary).split("\n"))
        entries = [line if "\t" in line or not line else f"{line}\tNNP" for line in lines]
        with tempfile.TemporaryDirectory() as directory:
            path = Path(directory, "dictionary")
            path.write_text("\n".join(entries) + "\n", encoding="utf-8")
            try:
                self._kiwi.load_user_dictionary(str(path))
            except Exception as error:  # Kiwi raises the base class
                raise InputError(
                    f"Kiwi cannot load the user dictionary: {error}\n"
                    "Each line is a word, optionally followed by a tab and a tag such as NNP."
                ) from error


def _detach_thread_pools() -> None:
    for analyzer in _live_analyzers:
        analyzer.detach_thread_pool()


_live_analyzers: weakref.WeakSet[KiwiAnalyzer] = weakref.WeakSet()
if hasattr(os, "register_at_fork"):  # Windows has no fork
    os.register_at_fork(after_in_child=_detach_thread_pools)
