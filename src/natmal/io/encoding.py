"""Decoding of a file's bytes into chunks of text."""

import codecs
import io
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import IO

from natmal.errors import InputError
from natmal.parameters import format_parameter_name
from natmal.utils.diagnostics import RateLimitedLogger
from natmal.utils.formatting import format_count

SAMPLE_BYTES = 1 << 20
CHUNK_BYTES = 1 << 18
# Each further candidate misreads ordinary files: English Windows-1252 passes for Shift JIS, and a
# short line for UTF-16 without a BOM.
_ENCODINGS = ("ascii", "utf_8", "utf_16", "cp949", "cp1252")
_MIN_TRUNCATED_BYTES = 4096  # the smallest pipe buffer
_INVALID_BYTE = "\udcff"  # no decoder returns this surrogate for valid input
_MAX_REPORTED_LINES = 5


class NotTextError(InputError):
    """A file contains no text. In a directory or an archive, it is skipped."""


class EmptyError(NotTextError):
    def __init__(self, name: str, problem: str = "is empty") -> None:
        super().__init__(f"{name} {problem}.")


def _mark_invalid_bytes(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    return _INVALID_BYTE * (error.end - error.start), error.end


codecs.register_error("natmal", _mark_invalid_bytes)


def detect_encoding(sample: bytes, candidates: Sequence[str] = _ENCODINGS) -> str:
    """Return the most plausible candidate for the first bytes of a file, or UTF-8 if none is."""
    from charset_normalizer import from_bytes

    if len(sample) >= _MIN_TRUNCATED_BYTES:  # end the sample on a character boundary
        sample = sample[: (max(map(sample.rfind, b"\n ")) + 1) & ~1]
    # Score many short excerpts, so that a few unusual words cannot rule UTF-8 out. Do not score by
    # language, because mostly English rows would favor Windows-1252 over CP949.
    match = from_bytes(
        sample,
        steps=64,
        chunk_size=64,
        cp_isolation=list(candidates),
        preemptive_behaviour=False,
        language_threshold=1.0,
        threshold=1.0,  # the default rejects Korean reviews that are rich in symbols
    ).best()
    return codecs.lookup(match.encoding if match else "utf-8").name


def decode_chunks(
    name: str, sample: bytes, remainder: IO[bytes], encoding: str | None, logger: RateLimitedLogger
) -> Iterator[str]:
    """Yield the text without its BOM. Every line ends in LF, and invalid bytes become U+FFFD."""
    encoding = encoding or detect_encoding(sample)
    if codecs.lookup(encoding).name in ("ascii", "utf-8", "utf-8-sig"):
        encoding = "UTF-8"
    else:
        logger.info(f"Read as {encoding}", f"Read {name} as {encoding}.")
    byte_decoder = codecs.getincrementaldecoder(encoding)("natmal")
    decoder = io.IncrementalNewlineDecoder(byte_decoder, translate=True)
    tracker = _DecodeErrorTracker(name, encoding)
    first_chunks = (sample[n : n + CHUNK_BYTES] for n in range(0, len(sample), CHUNK_BYTES))
    last_character = ""
    for data in chain(first_chunks, iter(lambda: remainder.read(CHUNK_BYTES), b""), [b""]):
        try:
            text = decoder.decode(data, final=not data)
        except UnicodeError as error:  # for example, utf-16 without a BOM
            raise tracker.create_error() from error
        if not last_character:
            text = text.removeprefix("\ufeff")
            if "\0" in text and text.count("\0") > len(text) / 20 + 1:
                raise tracker.create_error()
        if text:
            text = tracker.replace_invalid_bytes(text)
            last_character = text[-1]
            yield text
    if not last_character:
        raise EmptyError(name)
    if last_character != "\n":
        yield "\n"
    tracker.warn(logger)


class _DecodeErrorTracker:
    """Counts and locates invalid bytes. More than 1% of them indicate a wrong encoding."""

    def __init__(self, name: str, encoding: str) -> None:
        self._name, self._encoding = name, encoding
        self._character_count = self._invalid_count = 0
        self._line_number, self._previous_text = 1, ""
        self._invalid_lines: list[int] = []

    def replace_invalid_bytes(self, text: str) -> str:
        if is_locating := len(self._invalid_lines) <= _MAX_REPORTED_LINES:
            # `replace` searches with memchr, which is several times faster than `count`.
            previous, self._previous_text = self._previous_text, text
            self._line_number += len(previous) - len(previous.replace("\n", ""))
        if _INVALID_BYTE in text:
            self._invalid_count += text.count(_INVALID_BYTE)
            lines = enumerate(text.split("\n") if is_locating else (), self._line_number)
            self._invalid_lines += [number for number, line in lines if _INVALID_BYTE in line]
            if self._invalid_count > 4 + (self._character_count + len(text)) / 100:
                raise self.create_error()
            text = text.replace(_INVALID_BYTE, "\ufffd")
        self._character_count += len(text)
        return text

    def create_error(self) -> InputError:
        location = f" (see line {self._invalid_lines[0]:,})" if self._invalid_lines else ""
        # A file cannot be skipped once some of its text has been returned.
        return (InputError if self._character_count else NotTextError)(
            f"{self._name} is a binary file, or its encoding is not {self._encoding}{location}. "
            f"For text, set {format_parameter_name('encoding')}, such as gbk or utf-16-le."
        )

    def warn(self, logger: RateLimitedLogger) -> None:
        if lines := list(dict.fromkeys(self._invalid_lines)):
            logger.warn(
                "Undecodable bytes",
                f"{self._name} has {format_count(self._invalid_count, 'undecodable byte')}, on "
                f"line{'s' * (len(lines) > 1)} {', '.join(map(str, lines[:_MAX_REPORTED_LINES]))}"
                f"{' and later ones' * (len(lines) > _MAX_REPORTED_LINES)}. "
                f"If it is not {self._encoding}, set {format_parameter_name('encoding')}.",
            )
