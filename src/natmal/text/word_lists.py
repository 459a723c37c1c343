"""Parsing of stop-word files and user dictionaries. docs/tokenizers.md lists their formats."""

import csv
import json
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from natmal.errors import InputError
from natmal.io.encoding import SAMPLE_BYTES, decode_chunks
from natmal.io.files import PathLike, open_input
from natmal.text.pos_tags import PUNCTUATION_TAGS, get_lemma, get_stem, resolve_tag
from natmal.text.validation import is_token
from natmal.utils.diagnostics import RateLimitedLogger

_DEFAULT_TAG = "NNP"
_TABLE_SUFFIXES = {".csv", ".tsv"}
_HEADER_PATTERN = re.compile(r"stop[ _-]?words?|불용어", re.IGNORECASE)
# These are ordinary words too, so they are a header only in a .csv or .tsv file. pandas names an
# unnamed column 0.
_TABLE_HEADER_PATTERN = re.compile(
    rf"{_HEADER_PATTERN.pattern}|(?:word|term|token|keyword|form)s?|text|단어|낱말|형태소|용어|0",
    re.IGNORECASE,
)
_NUMBER = r"[-+]?\d+(?:\.\d*)?(?:[eE][-+]?\d+)?"
_TAGGED_LINE_PATTERN = re.compile(
    rf"(?P<form>.*?)(?:/ ?|[\s(])(?P<tag>[\w-]+)\)?(?:\s+(?P<score>{_NUMBER}))?"
)
_WORD_WITH_COUNT_PATTERN = re.compile(rf"([^\s,\d]+)(?:\t[A-Z]+)?[\t,]{_NUMBER}")
# A trailing comment, and the assignment and brackets of a Python list.
_DECORATION_PATTERN = re.compile(
    r"""\s#\s.*|^(?:\w+ ?= ?)?\[(?=\s*(?:["'\]]|$))|(?<![^\s"',\[])\]$"""
)
_QUOTED_PATTERN = re.compile(r"""\s*(?:"([^"]+)"|'([^']+)')\s*(?:,|$)""")


@dataclass(frozen=True)
class _Entry:
    """A line of a word list or an element of a JSON array, with a tag if it has a valid one."""

    location: str
    form: str
    tag: str | None = None
    score: str | None = None
    is_quoted: bool = False

    def create_error(self, problem: str) -> InputError:
        return InputError(f"{self.location}: {self.form[:60]!r} {problem}")


def read_stop_words(path: PathLike, is_normalized: bool) -> list[str]:
    """Return the words of a stop-word file.

    Parameters
    ----------
    path : path-like
        The file.
    is_normalized : bool
        Whether the tokenizer drops punctuation. If not, a token can contain commas and tags, so
        only white space separates the words of a line.
    """
    words: list[str] = []
    for entry in _read_entries(path, parse_tags=is_normalized):
        if entry.tag is not None:
            words += _convert_tagged_stop_word(entry)
        elif entry.is_quoted:
            words.append(entry.form)
        elif entry.form.startswith("# "):
            continue
        elif not is_normalized:
            words += entry.form.split()
        elif match := _WORD_WITH_COUNT_PATTERN.fullmatch(entry.form):
            words.append(match[1])
        else:
            line = re.sub(r"(?:^|\s)\|.*", "", entry.form)  # a comment in Snowball's lists
            words += re.sub(r"[,;\[\]]", " ", line).split()
    return words


def remove_tag(word: str) -> str:
    """Return the lemma of a stop word that is written `form/TAG`, and any other word unchanged."""
    form, _, name = word.rpartition("/")
    if form and (tag := resolve_tag(name)):
        return _convert_to_lemma(form, tag)
    # The tags of other tag sets, as in the/DT, but not TCP/IP.
    return form if re.fullmatch(r".*[^A-Z]/[A-Z][A-Z$+]+", word) else word


def read_user_dictionary(path: PathLike) -> str:
    """Return a user dictionary in Kiwi's format, in which an entry keeps its line number."""
    return "".join(f"{_format_dictionary_entry(entry)}\n" for entry in _read_entries(path, True))


def list_dictionary_lemmas(user_dictionary: str) -> list[str]:
    """Return the lemma of each single-morpheme entry of a dictionary in Kiwi's format."""
    lemmas = []
    for line in user_dictionary.split("\n"):
        form, tag, *_ = *line.strip().split("\t"), _DEFAULT_TAG
        if form and not form.startswith("#") and resolve_tag(tag):
            lemmas.append(get_lemma(form, tag))
    return lemmas


def _convert_tagged_stop_word(entry: _Entry) -> list[str]:
    assert entry.tag is not None
    if entry.form:
        return [_convert_to_lemma(entry.form, entry.tag)]
    if entry.tag in PUNCTUATION_TAGS:  # Kiwi's own list has these, and they are always dropped
        return []
    raise InputError(
        f"{entry.location}: the tag {entry.tag} has no word. To filter by tag, use pos (--pos)."
    )


def _convert_to_lemma(form: str, tag: str) -> str:
    """Return the token for a morpheme. Kiwi's lists write ᆫ where the tokenizer outputs ㄴ."""
    name = unicodedata.name(form[0], "")
    if name.startswith("HANGUL JONGSEONG") and form[0] <= "\u11c2":
        form = unicodedata.lookup(name.replace("JONGSEONG", "LETTER")) + form[1:]
    return get_lemma(form, tag)


def _format_dictionary_entry(entry: _Entry) -> str:
    if entry.tag is not None:
        if not entry.form:
            raise InputError(f"{entry.location}: the tag {entry.tag} has no word.")
        fields = get_stem(entry.form, entry.tag), entry.tag, entry.score
        return "\t".join(filter(None, fields))
    if entry.form.startswith("#"):
        return entry.form
    _, tab, analysis = entry.form.partition("\t")
    if tab and "/" in analysis:  # an allomorph or a sequence of morphemes, which Kiwi validates
        return entry.form
    if tab or re.search(r"[가-힣](?:/[A-Za-z]{2,}$|\s+(?i:nn[a-z])\b)", entry.form):
        raise entry.create_error("is not a word with an optional Kiwi tag, such as NNG, and score.")
    if not entry.is_quoted and re.search(r"(?<!\d),|,(?!\d)", entry.form):
        raise entry.create_error(
            "contains a comma that no valid tag follows. Put one word on each line. If the comma "
            f"is part of the word, append a tab and a tag such as {_DEFAULT_TAG}."
        )
    return entry.form


def _read_entries(path: PathLike, parse_tags: bool) -> Iterator[_Entry]:
    with open_input(path) as file:
        sample = file.read(SAMPLE_BYTES)
        text = "".join(decode_chunks(str(path), sample, file, None, RateLimitedLogger()))
    suffixes = {suffix.lower() for suffix in Path(path).suffixes}
    if ".json" in suffixes or re.match(r'\s*(?:[\[{]\s*)+"[^"\n]+"\s*[,:\]]', text):
        yield from _parse_json_array(str(path), text, parse_tags)
        return
    lines = _remove_header(
        text.removesuffix("\n").split("\n"), is_table=bool(suffixes & _TABLE_SUFFIXES)
    )
    for line_number, line in enumerate(lines, 1):
        location = f"{path}, line {line_number:,}"
        if parse_tags and not line.startswith("#"):
            line = _DECORATION_PATTERN.sub("", line.strip())
        if parse_tags and (entry := _parse_tagged_line(location, line.strip())):
            yield entry
        elif (parse_tags or ".csv" in suffixes) and (forms := _parse_quoted_words(line)):
            yield from (_Entry(location, form, is_quoted=True) for form in forms)
        else:
            yield _Entry(location, line.strip())


def _parse_json_array(name: str, text: str, parse_tags: bool) -> Iterator[_Entry]:
    remedy = 'Use an array of words: ["a", "b"].'
    try:
        elements = json.loads(text)
    except json.JSONDecodeError as error:
        raise InputError(
            f"{name}, line {error.lineno:,}: invalid JSON ({error.msg}). {remedy}"
        ) from error
    except (RecursionError, ValueError) as error:
        raise InputError(f"{name}, line 1: invalid JSON ({error}). {remedy}") from error
    if not isinstance(elements, list):
        raise InputError(f"{name}, line 1: the JSON value is not an array. {remedy}")
    for element_number, element in enumerate(elements, 1):
        location = f"{name}, element {element_number:,}"
        match element:
            case [str(form), str(tag_name)] if parse_tags and (tag := resolve_tag(tag_name)):
                yield _Entry(location, " ".join(form.split()), tag)
            case _ if is_token(element):
                form = " ".join(str(element).split())
                entry = _parse_tagged_line(location, form) if parse_tags else None
                yield entry or _Entry(location, form, is_quoted=bool(form))
            case _:
                raise InputError(f"{location}: {json.dumps(element)[:60]} is not a word. {remedy}")


def _remove_header(lines: list[str], is_table: bool) -> list[str]:
    """Blank a header line, and remove the columns before the word column that it names."""
    delimiter = "\t" if "\t" in lines[0] else ","
    names = [name.strip(' "') for name in lines[0].split(delimiter)]
    pattern = _TABLE_HEADER_PATTERN if is_table else _HEADER_PATTERN
    column_index = next((i for i, name in enumerate(names) if pattern.fullmatch(name)), None)
    if column_index is None or (len(names) > 1 and not any(map(str.strip, lines[1:]))):
        return lines
    if len(names) == 1:
        return ["", *lines[1:]]
    rows = [_split_cells(line, delimiter) for line in lines[1:]]
    if any(len(row) not in (0, len(names)) for row in rows):  # a list with several words per line
        return lines
    return ["", *(_format_row(row[column_index:]) if row else "" for row in rows)]


def _format_row(cells: list[str]) -> str:
    form, *remaining_cells = cells
    tag = next(filter(resolve_tag, remaining_cells), None)
    return form and (f"{form}\t{tag}" if tag else f'"{form}"' if " " in form else form)


def _parse_tagged_line(location: str, line: str) -> _Entry | None:
    """Parse `form/TAG`, `form TAG` or `form,TAG`, each with an optional score, or MeCab's CSV."""
    if line.startswith("#"):
        return None
    if "," in line and "\t" not in line:
        form, *cells = _split_cells(line, ",")
        # MeCab has two context ids and a cost between the form and the tag.
        if match := re.fullmatch(r"(?:[-\d*]*,){3}([A-Z][A-Z+]*)", ",".join(cells[:4])):
            if not (tag := resolve_tag(match[1])):
                raise InputError(f"{location}: {match[1]} is not a Kiwi tag such as NNG or NNP.")
            return _Entry(location, form, tag)
        if (1 <= len(cells) <= 2 or "*" in cells) and (tag := resolve_tag(cells[0])):
            score = cells[1] if len(cells) == 2 and re.fullmatch(_NUMBER, cells[1]) else None
            return _Entry(location, form, tag, score)
    match = _TAGGED_LINE_PATTERN.fullmatch(line)
    if not match or not (tag := resolve_tag(match["tag"])):
        return None
    form = match["form"].strip()
    has_several_entries = "\t" in form or ("/" in form and "/" in line[match.end("form") :])
    return None if has_several_entries else _Entry(location, form, tag, match["score"])


def _parse_quoted_words(line: str) -> list[str]:
    """Return the words of a line of quoted strings, as in a CSV file or a Python list."""
    if _QUOTED_PATTERN.sub("", line).strip():
        return []
    return [match[1] or match[2] for match in _QUOTED_PATTERN.finditer(line)]


def _split_cells(line: str, delimiter: str) -> list[str]:
    # Truncation avoids the error that the csv module raises for a very long field.
    cells = next(csv.reader([line[: csv.field_size_limit()]], delimiter=delimiter), [])
    return [cell.strip() for cell in cells]
