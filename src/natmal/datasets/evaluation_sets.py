"""Analogy sets and similarity sets, read as they are published."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from natmal.datasets.word_tables import create_comment_predicate
from natmal.errors import InputError
from natmal.io.files import PathLike
from natmal.io.tabular.parameters import TableParameters
from natmal.io.tabular.reader import read_tables
from natmal.io.tabular.schema import TableSchema
from natmal.io.tabular.table import RawRow, format_row

BUNDLED_SETS = {
    "google-analogies": "google-analogies.txt",
    "wordsim353": "wordsim353.tsv",
    "simlex999": "simlex999.tsv",
}

_NUMBER = re.compile(r"[-+]?(?:\d+[.,]?\d*|\.\d+)(?:[eE][-+]?\d\d?)?")
_ANALOGY_COLUMN = re.compile(r"(?i)(?:word|w)[ _]?[1-4a-d]|[a-d]|target|expected|answer")
_WORD_COLUMN = re.compile(r"(?i)word.?[12]|단어.?[12]")


@dataclass
class AnalogySet:
    name: str
    sections: dict[str, list[list[str]]]  # a question is a, b, c, d: a is to b as c is to d


@dataclass
class SimilaritySet:
    name: str
    pairs: list[tuple[str, str, float]]


def read_evaluation_set(
    path: PathLike, parameters: TableParameters | None = None
) -> AnalogySet | SimilaritySet:
    """Return a bundled set by its name, or the set in a file."""
    if path in BUNDLED_SETS and not Path(path).exists():
        return _read_bundled_set(str(path))
    return _read_set_file(path, Path(path).name, parameters or TableParameters())


@cache  # reading takes longer than scoring a small model, and a parameter search scores many
def _read_bundled_set(name: str) -> AnalogySet | SimilaritySet:
    path = Path(__file__).with_name("data") / BUNDLED_SETS[name]
    return _read_set_file(path, name, TableParameters(encoding="utf-8"))


def _read_set_file(
    path: PathLike, name: str, parameters: TableParameters
) -> AnalogySet | SimilaritySet:
    schema = TableSchema(
        column_names=(),
        min_width=3,
        has_text=False,
        is_header=lambda rows, index: _is_header(rows[index]),
        is_record=_is_record,
        is_comment=create_comment_predicate(),
    )
    tables = read_tables(path, schema, parameters)
    if len(tables) != 1:
        raise InputError(f"{path} contains {len(tables):,} tables. Save each set as its own file.")
    rows = [(line, _trim_row(cells)) for line, cells in tables[0].sample]
    sample = [cells for _, cells in rows[:100] if not _is_section(cells)]
    is_analogies = 2 * sum(len(cells) == 4 for cells in sample) >= max(1, len(sample))
    has_sections = len(sample) < len(rows[:100])
    if not (is_analogies and has_sections) and (indices := _find_rating_columns(sample)):
        return SimilaritySet(
            name, [_parse_pair(path, row, indices) for row in rows if not _is_section(row[1])]
        )
    if any(len(cells) == 4 for cells in sample):
        return AnalogySet(name, _parse_sections(path, rows))
    raise InputError(
        f"{path} is not an evaluation set. A line has four words (an analogy), "
        "or two words and a score."
    )


def _trim_row(cells: Sequence[str | None]) -> list[str]:
    """Remove the empty cells with which a spreadsheet pads short rows."""
    trimmed = [cell or "" for cell in cells]
    while not trimmed[-1]:
        trimmed.pop()
    return trimmed


def _is_header(cells: Sequence[str]) -> bool:
    is_named = any(map(_WORD_COLUMN.fullmatch, cells)) and sum(map(bool, cells)) > 2
    return is_named or (len(cells) == 4 and all(map(_ANALOGY_COLUMN.fullmatch, cells)))


def _is_record(cells: Sequence[str]) -> bool:
    cells = _trim_row(cells)
    is_rated = len(cells) > 2 and any(_parse_number(cell) is not None for cell in cells)
    return is_rated or len(cells) == 4 or _is_section(cells)


def _is_section(cells: Sequence[str]) -> bool:
    return cells[0] == ":" or (len(cells) == 1 and cells[0].startswith(":"))


def _find_rating_columns(sample: list[list[str]]) -> tuple[int, int, int] | None:
    """Return the indices of the two words and the score, if most rows have a number.

    Sets put row numbers before the words, and parts of speech or more ratings after them.
    """
    layouts: Counter[tuple[int, int, int]] = Counter()
    for cells in sample:
        numbers = [index for index, cell in enumerate(cells) if _parse_number(cell) is not None]
        words = [index for index in range(len(cells)) if index not in numbers]
        if len(cells) >= 3 and numbers:
            first, second = words[:2] if len(words) >= 2 else (0, 1)  # words can be numbers too
            score = next((index for index in numbers if index > second), numbers[-1])
            layouts[first, second, score] += score not in (first, second)
    question_count = sum(len(cells) == 4 for cells in sample)
    return layouts.most_common(1)[0][0] if 2 * layouts.total() > question_count else None


def _parse_pair(
    path: PathLike, row: RawRow, indices: tuple[int, int, int]
) -> tuple[str, str, float]:
    first, second, rating = (row[1][index] if index < len(row[1]) else "" for index in indices)
    if not (first and second) or (score := _parse_number(rating)) is None:
        raise _create_row_error(path, row, "two words and a score")
    return first, second, score


def _parse_number(cell: str) -> float | None:
    cell = unicodedata.normalize("NFKC", cell)  # full-width digits
    return float(cell.replace(",", ".")) if _NUMBER.fullmatch(cell) else None


def _parse_sections(path: PathLike, rows: list[RawRow]) -> dict[str, list[list[str]]]:
    sections: dict[str, list[list[str]]] = {}
    questions = sections[""] = []
    # A title of four words is no question if the first section starts right after it.
    start = next((index for index, row in enumerate(rows[:3]) if _is_section(row[1])), 0)
    for line, cells in rows[start:]:
        if _is_section(cells):
            questions = sections.setdefault(" ".join(cells).lstrip(": "), [])
        elif len(cells) == 4:
            questions.append(cells)
        else:
            raise _create_row_error(path, (line, cells), "four words")
    return {name: questions for name, questions in sections.items() if questions}


def _create_row_error(path: PathLike, row: RawRow, expected: str) -> InputError:
    return InputError(f"{path}, line {row[0]:,}: expected {expected}, not {format_row(row[1])}.")
