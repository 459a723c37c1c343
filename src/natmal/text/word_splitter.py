"""The splitting rule of the `words` tokenizer.

Stored models depend on this rule: a change requires a new tokenizer version.
"""

import string
import unicodedata

import regex

# Three properties of the rule, with which the corpus encoder bypasses it for most of a text.
INNER_PUNCTUATION = b"'_."  # can occur inside a token, but never at either end
SEPARATORS = bytes(
    set(range(128)) - set((string.ascii_letters + string.digits).encode() + INNER_PUNCTUATION)
)
NORMALIZED_RANGES = ("az", "09", "가힣", "ㄱㅣ")  # a run of these is one token, unchanged

# Invisible characters, except those that separate words or join an emoji sequence.
_INVISIBLE_PATTERN = regex.compile(
    r"\p{Default_Ignorable_Code_Point}(?<![\u200b\u3164\U000e0020-\U000e007f])"
    r"(?<!\u200d(?=\p{Extended_Pictographic}))"
)
_RUN = r"[\p{L}\p{N}][\p{L}\p{N}\p{M}]*+"
_CONNECTOR = r"""(?: _+
    | '(?=[\p{L}--[\p{Hangul}\p{Han}\p{Hiragana}\p{Katakana}]])  # don't, but not '기생충'은
    | \.(?<=\d\.)(?=\d)                                          # 3.14
)"""
_EMOJI = r"[\p{Extended_Pictographic}--[©®™‼⁉]][\p{Emoji_Modifier}\U000e0020-\U000e007f]*+"
_TOKEN_PATTERN = regex.compile(
    rf"{_RUN}(?:{_CONNECTOR}{_RUN})*+ | \n | {_EMOJI}(?:\u200d{_EMOJI})*+ | \p{{RI}}{{2}}",
    regex.V1 | regex.VERBOSE,
)


def normalize_unicode(text: str) -> str:
    """Return `text` in NFC, without invisible characters and with ASCII apostrophes."""
    if text.isascii():
        return text
    text = _INVISIBLE_PATTERN.sub("", text).replace("\u200b", " ").replace("\u3164", " ")
    return unicodedata.normalize("NFC", text.replace("’", "'").replace("ʼ", "'"))


def fold_case(text: str) -> str:
    """Return `text` normalized and case-folded."""
    return unicodedata.normalize("NFC", normalize_unicode(text).casefold())


def split_words(text: str) -> list[str]:
    """Return the tokens of `text`. A newline is a token, so one call can split many texts."""
    tokens: list[str] = []
    for chunk in fold_case(text).split(" "):
        if chunk.isalnum():  # true of most chunks, and far faster than the pattern
            tokens.append(chunk)
        elif (stripped := chunk.strip(string.punctuation)).isalnum():
            tokens.append(stripped)
        else:
            tokens += _TOKEN_PATTERN.findall(chunk)
    return tokens
