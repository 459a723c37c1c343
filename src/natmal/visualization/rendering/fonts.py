"""Font fallback and escaping, so that Matplotlib renders any user text literally."""

import re
import unicodedata
import warnings
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import accumulate
from pathlib import Path
from typing import Any

from matplotlib import font_manager
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path

from natmal.errors import NatmalWarning, OutputError
from natmal.utils.display_width import get_display_width

_MAX_LABEL_WIDTH = 32  # In terminal columns: a Hangul syllable counts as 2.
_HANGUL_PATTERN = re.compile("[가-힣ㄱ-ㅣ]")
# These fallback fonts are tried first, because they match a sans-serif default.
_PREFERRED_FAMILIES = (
    "Noto Sans CJK KR",
    "Noto Sans KR",
    "Apple SD Gothic Neo",
    "Malgun Gothic",
    "NanumBarunGothic",
    "NanumGothic",
)
_FONT_LOAD_ERRORS = (OSError, RuntimeError, ValueError)


class FontResolver:
    """The fonts for the `texts` of one figure: the configured font, then the required fallbacks."""

    def __init__(self, texts: Iterable[str]) -> None:
        default_font = FontProperties()
        self._families = list(default_font.get_family())
        missing = {char for char in _normalize_nfc("…" + "".join(texts)) if char.isprintable()}
        missing -= _find_supported_characters(font_manager.findfont(default_font), missing)
        for family, supported in _iter_fallback_fonts(missing) if missing else ():
            self._families.append(family)
            missing -= supported
            if not missing:
                break
        self._missing_characters = missing
        _report_missing_characters(missing)

    def get_text_style(self, font_size: float) -> dict[str, Any]:
        """Return the keyword arguments for a Matplotlib text, with markup disabled."""
        return {"family": self._families, "size": font_size, "parse_math": False, "usetex": False}

    def measure_max_width(self, texts: Iterable[str], font_size: float) -> float:
        """Return the width of the widest of `texts`, in points."""
        font = FontProperties(family=self._families, size=font_size)
        return max(
            text_to_path.get_text_width_height_descent(text, font, False)[0] for text in texts
        )

    def escape_text(self, text: str) -> str:
        """Escape each character that has no glyph or would make an SVG file invalid."""
        missing = self._missing_characters
        return "".join(
            char if char.isprintable() and char not in missing else ascii(char)[1:-1]
            for char in _normalize_nfc(text)
        )

    def format_label(self, text: str) -> str:
        """Escape `text`, and elide its middle if it is long: ids often differ only at the end."""
        text = self.escape_text(text)
        if get_display_width(text) <= _MAX_LABEL_WIDTH:
            return text
        prefix = _truncate_to_width(text, _MAX_LABEL_WIDTH * 2 // 3)
        suffix = _truncate_to_width(text[::-1], _MAX_LABEL_WIDTH // 3)[::-1]
        return f"{prefix}…{suffix}"


def _truncate_to_width(text: str, max_width: int) -> str:
    prefix_widths = accumulate(map(get_display_width, text[:max_width]))
    return text[: sum(width <= max_width for width in prefix_widths)]


def _normalize_nfc(text: str) -> str:
    return unicodedata.normalize("NFC", text)  # Fonts have syllables, but rarely compose jamo.


def _find_supported_characters(font_path: str, characters: set[str]) -> set[str]:
    try:
        font = font_manager.get_font(font_path)
    except _FONT_LOAD_ERRORS:
        return set()
    return {char for char in characters if font.get_char_index(ord(char))}


def _iter_fallback_fonts(missing: set[str]) -> Iterator[tuple[str, set[str]]]:
    """Yield each family that supports some of `missing`, with those characters.

    The caller removes characters from `missing` between iterations.
    """
    manager = font_manager.fontManager
    # Matplotlib caches its font list on the first run, and misses fonts that are installed later.
    cached_paths = {entry.fname for entry in manager.ttflist}
    for path in sorted(set(font_manager.findSystemFonts()) - cached_paths):
        with suppress(*_FONT_LOAD_ERRORS):
            manager.addfont(path)
    entries = [
        entry
        for entry in manager.ttflist
        # The Last Resort font has a placeholder glyph for every character.
        if not entry.name.replace(" ", "").lstrip(".").startswith("LastResort")
        and entry.style == "normal"
        and Path(entry.fname).exists()
    ]
    ranks = {name: rank for rank, name in enumerate(_PREFERRED_FAMILIES)}
    entries.sort(
        key=lambda entry: (ranks.get(entry.name, len(ranks)), entry.weight != 400, entry.name)
    )
    for entry in entries:
        if _find_supported_characters(entry.fname, missing):
            # A family has several files, and only the one that Matplotlib selects is used.
            selected_path = font_manager.findfont(FontProperties(family=[entry.name]))
            if supported := _find_supported_characters(selected_path, missing):
                yield entry.name, supported


def _report_missing_characters(missing: set[str]) -> None:
    """Raise `OutputError` for missing Hangul, and warn about any other missing character."""
    characters = "".join(sorted(missing))
    if hangul := _HANGUL_PATTERN.findall(characters):
        raise OutputError(
            f"No installed font has the Hangul {''.join(hangul[:5])}. Install Nanum Gothic or "
            "Noto Sans CJK KR. On Debian or Ubuntu, run: sudo apt install fonts-nanum"
        )
    if characters:
        warnings.warn(
            f"No installed font has {' '.join(characters[:10])}, so escapes such as "
            f"{ascii(characters[0])[1:-1]} are drawn instead. Install a Noto font for that script.",
            NatmalWarning,
            stacklevel=2,
        )
