"""Removal of HTML tags and decoding of character references, since tokenizer version 2.

An HTML parser would read `a <b and c> d` and `<unk>` as tags, so tags are matched by a stricter
grammar. No match contains a newline, so a block of lines gives the same result as each line alone.
Stored models depend on these rules: a change requires a new tokenizer version.
"""

import html
import re
from collections.abc import Callable
from html.entities import html5

# These can format part of a word, as in <b>기생충</b>은. Every other tag separates words.
_INLINE_ELEMENTS = "b big del em font i ins mark small strike strong sub tt u wbr"
_OTHER_ELEMENTS = """
    a abbr acronym address area article aside audio base bdi bdo blockquote body br button canvas
    caption center cite code col colgroup data datalist dd details dfn dialog div dl dt embed
    fieldset figcaption figure footer form frame frameset h1 h2 h3 h4 h5 h6 head header hgroup hr
    html iframe img input kbd label legend li link main map marquee menu meta meter nav nobr
    noscript object ol optgroup option output p param picture pre progress q rp rt ruby s samp
    script search section select slot source span style summary sup svg table tbody td template
    textarea tfoot th thead time title tr track ul var video
"""
_INLINE_NAMES = frozenset(_INLINE_ELEMENTS.split())
_ELEMENT_NAMES = _INLINE_NAMES.union(_OTHER_ELEMENTS.split())
_BOOLEAN_ATTRIBUTES = frozenset({
    "allowfullscreen", "async", "autofocus", "autoplay", "checked", "controls", "defer", "disabled",
    "download", "hidden", "ismap", "itemscope", "loop", "multiple", "muted", "noshade", "nowrap",
    "open", "readonly", "required", "reversed", "selected",
})  # fmt: skip

# No repetition can pass the start of another match of its kind, which keeps the time linear.
_ATTRIBUTE = r"""
    [^\S\n]*+ ([a-z_:@][\w:.-]*+)
    (?: [^\S\n]*+ = [^\S\n]*+ ( \\?"[^"<\n]*+" | \\?'[^'<\n]*+' | [^\s<>]++ ) )?+
"""
_FLAGS = re.ASCII | re.IGNORECASE | re.VERBOSE
_ATTRIBUTE_PATTERN = re.compile(_ATTRIBUTE, _FLAGS)
_TAG_PATTERN = re.compile(
    rf"""
      <!-- (?:(?!<!--|-->).)*+ -->
    | <(?: !doctype | !\[(?:end)?if | \?xml ) \b [^<>\n]*+ >
    | <(?P<raw_text>script|style) (?:[^\S\n][^<>\n]*+)?> (?:(?!</?(?P=raw_text)\b).)*+
      </(?P=raw_text)>
    | <(?P<closing>/)? (?P<name>[a-z][a-z0-9]*+(?:[:-][a-z0-9]++)*+)
      (?P<attributes>(?=[^\S\n])(?:{_ATTRIBUTE})*+)? [^\S\n]*+ (?P<self_closing>/)? [^\S\n]*+ >
    """,
    _FLAGS,
)
# Text that was escaped twice has &amp;quot;. The semicolon is required, as in ?a=1&copy=2 there is
# no reference, except after the five names that truncated and handwritten HTML leaves without one.
_REFERENCE_PATTERN = re.compile(
    r"&(?:amp;)*(#[0-9]{1,7};|#[xX][0-9a-fA-F]{1,6};|\w{2,32};|(?:amp|gt|lt|nbsp|quot)(?![\w=]))",
    re.ASCII,
)


def strip_markup(text: str) -> str:
    """Remove HTML tags, comments, scripts and style sheets, then decode character references."""
    text = _replace_matches(text, "<", _TAG_PATTERN, _get_tag_replacement)
    return _replace_matches(text, "&", _REFERENCE_PATTERN, _decode_reference)


def _replace_matches(
    text: str, prefix: str, pattern: re.Pattern[str], replace: Callable[[re.Match[str]], str]
) -> str:
    """Return `pattern.sub(replace, text)` for a pattern whose matches start with `prefix`.

    `str.find` uses memchr, so text with few matches is scanned far faster than by `sub`.
    """
    parts: list[str] = []
    end, start = 0, text.find(prefix)
    while start >= 0:
        if match := pattern.match(text, start):
            parts += text[end:start], replace(match)
            end = match.end()
        start = text.find(prefix, max(start + 1, end))
    return "".join([*parts, text[end:]]) if parts else text


def _get_tag_replacement(match: re.Match[str]) -> str:
    if match["name"] is None:
        return " "
    if not _is_tag(match):
        return match[0]
    following = match.string[match.end() : match.end() + 2]
    precedes_sibling = match["closing"] and following.startswith("<") and following != "</"
    return "" if match["name"].lower() in _INLINE_NAMES and not precedes_sibling else " "


def _is_tag(match: re.Match[str]) -> bool:
    """Return whether text with the syntax of a tag is markup, unlike <unk> or <I Am Sam>."""
    name = match["name"]
    attributes = _ATTRIBUTE_PATTERN.findall(match["attributes"] or "")
    if any(value.endswith(("'", '"')) for _, value in attributes):
        return True
    if any(not value and key not in _BOOLEAN_ATTRIBUTES for key, value in attributes):
        return False
    if match["closing"] or match["self_closing"] or name == "o:p":  # Microsoft Word's paragraph
        return True
    # A capitalized name alone is a title or a type, as in <Big> and List<Object>.
    is_capitalized = len(name) > 2 and name.istitle() and not attributes
    return name.lower() in _ELEMENT_NAMES and not is_capitalized


def _decode_reference(match: re.Match[str]) -> str:
    name = match[1]
    if name.startswith("#") or name in html5:
        return html.unescape(f"&{name}").replace("\n", " ").replace("\r", " ")
    return f"&{name}"
