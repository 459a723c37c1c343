"""The width of a text in terminal cells."""

import re

_HANGUL_SYLLABLE = re.compile("[가-힣]")
_CONTROL_CHARACTER = re.compile("[\x00-\x1f\x7f-\x9f]")


def get_display_width(text: str) -> int:
    """Return the number of terminal cells that `text` occupies.

    A Hangul syllable occupies two cells in any normalization form, and a combining mark none.
    A control character counts as one cell.
    """
    if text.isascii():
        return len(text)
    # English and Korean results do not need wcwidth, whose import would slow down a query.
    remainder, syllable_count = _HANGUL_SYLLABLE.subn("", text)
    if remainder.isascii():
        return len(remainder) + 2 * syllable_count
    from wcwidth import wcswidth

    return wcswidth(_CONTROL_CHARACTER.sub(" ", text))
