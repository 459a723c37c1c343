"""Event logs: from one row per event to one ordered sequence per group, in bounded memory."""

import re
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from datetime import UTC, datetime
from itertools import groupby
from operator import itemgetter

from natmal.errors import InputError, OutputError
from natmal.io.tabular.columns import TextTable
from natmal.io.tabular.parameters import Column
from natmal.parameters import format_parameter_name
from natmal.utils.diagnostics import RateLimitedLogger
from natmal.utils.formatting import format_count

_ITEM_SAMPLE_SIZE = 100_000
_TIME = re.compile(r"(?i)(오전|오후)? *(\d\d?):(\d\d)(?::(\d\d(?:\.\d+)?))? *([ap]m)? *(?:utc|z)?$")
# Each applies to a date whose separators have become spaces. "" is a time without a date.
_DATE_FORMATS = ("%Y %m %d", "%m %d %Y", "%d %m %Y", "%m %d %y", "%d %m %y", "%y %m %d", "%d %b %Y",
                 "%b %d %Y", "%d %B %Y", "%B %d %Y", "%d %b %y", "%Y %m", "")  # fmt: skip


class EventLog:
    """Events in a temporary SQLite database, which sorts on disk what exceeds its cache."""

    def __init__(self, group_column: Column, order_column: Column | None) -> None:
        self._group_column, self._order_column = group_column, order_column
        self._database = sqlite3.connect("", check_same_thread=False)
        self._database.execute("CREATE TABLE events (grouping, date, position, text)")
        self._date_formats = list(_DATE_FORMATS)  # those that fit every date so far
        self._dates: dict[str, str] = {}  # the normalized form of each date as written

    def add_table(self, selection: TextTable, logger: RateLimitedLogger) -> None:
        self._execute(
            "INSERT INTO events VALUES (?, ?, ?, ?)", self._iter_events(selection, logger)
        )

    def has_items(self) -> bool:
        """Return whether the texts are single words or recurring names, and so are items."""
        query = f"SELECT text FROM events LIMIT {_ITEM_SAMPLE_SIZE}"
        texts = [text for (text,) in self._execute(query)]
        return 2 * min(len(set(texts)), sum(" " in text for text in texts)) <= len(texts)

    def iter_sequences(self) -> Iterator[list[str]]:
        """Yield each group's texts in order. Ties keep the order of their rows."""
        with closing(self._database):
            self._database.create_function(
                "parse_date", 1, self._parse_dates().get, deterministic=True
            )
            order = "length(grouping), grouping, parse_date(date), position, rowid"
            events = self._execute(f"SELECT grouping, text FROM events ORDER BY {order}")
            for _, group in groupby(events, itemgetter(0)):
                yield list(map(itemgetter(1), group))

    def _execute(
        self, query: str, rows: Iterable[tuple[object, ...]] | None = None
    ) -> sqlite3.Cursor:
        try:
            return (
                self._database.executemany(query, rows) if rows else self._database.execute(query)
            )
        except (sqlite3.OperationalError, UnicodeEncodeError) as error:
            raise OutputError(f"Cannot sort the events in a temporary file: {error}.") from error

    def _iter_events(
        self, selection: TextTable, logger: RateLimitedLogger
    ) -> Iterator[tuple[str, str | None, float, str]]:
        table, skipped_count = selection.table, 0
        group_index, order_index = (
            None
            if column is None
            else table.require_column(column, f"Correct {format_parameter_name(name)}")
            for name, column in (
                ("group_column", self._group_column),
                ("order_column", self._order_column),
            )
        )
        assert group_index is not None
        previous_cell, position = None, None
        for line, text, cells in selection.iter_rows(logger):
            group, text = (cells[group_index] or "").strip(), (text or "").strip()
            if not (group and text):
                skipped_count += 1
                continue
            cell = "0" if order_index is None else (cells[order_index] or "").strip()
            if cell != previous_cell:  # consecutive events often share a time
                previous_cell, position = cell, self._parse_position(cell)
            if position is None:
                raise InputError(
                    f"{table.name}, line {line:,}: {cell[:40]!r} in "
                    f"{format_parameter_name('order_column')} is neither a number nor a date in "
                    "the format of the rows before it. Write dates as 2024-12-31 23:59."
                )
            yield group, *position, text
        if skipped_count:
            logger.warn(
                "Events without a group or a text",
                f"Skipped {format_count(skipped_count, 'row')} of {table.name} without a text or "
                f"a value in column {table.format_column(group_index)}.",
            )

    def _parse_position(self, cell: str) -> tuple[str | None, float] | None:
        """Return a date whose format is still open, or None, and a number or the seconds in it."""
        if re.fullmatch(r"[-+]?(\d*\.)?\d+([eE][-+]?\d+)?", cell):
            return None, int(cell) if cell.isdecimal() and float(cell) < 2**62 else float(cell)
        with suppress(ValueError):
            moment = datetime.fromisoformat(cell.removesuffix(" UTC"))
            moment = moment.astimezone(UTC) if moment.tzinfo else moment
            cell = moment.strftime("%Y-%m-%d %H:%M:%S.%f")
        date, seconds = cell, 0.0
        if time := _TIME.search(cell):
            date, half_day, hour = (
                cell[: time.start()],
                (time[1] or time[5] or "").lower(),
                int(time[2]),
            )
            hour = hour % 12 + 12 * (half_day in ("pm", "오후")) if half_day else hour
            seconds = 3600 * hour + 60 * int(time[3]) + float(time[4] or 0)
        if date not in self._dates:
            self._dates[date] = " ".join(re.findall(r"\d+|[A-Za-z]{3,}", date))
            self._date_formats = [
                form for form in self._date_formats if _parse_date(self._dates[date], form)
            ]
        return (date, seconds) if self._date_formats and (time or self._dates[date]) else None

    def _parse_dates(self) -> dict[str | None, int]:
        """Return each date's day number. The formats that fit must agree on the order."""
        readings: list[dict[str | None, int]] = [
            {date: _parse_date(normalized, form) for date, normalized in self._dates.items()}
            for form in self._date_formats
        ]
        if len({tuple(sorted(reading, key=reading.__getitem__)) for reading in readings}) > 1:
            raise InputError(
                f"The order of dates such as {next(iter(self._dates)).strip()!r} in "
                f"{format_parameter_name('order_column')} depends on which number is the day. "
                "Write them as 2024-12-31, or omit order_column if the rows are already in order."
            )
        return readings[0]


def _parse_date(date: str, date_format: str) -> int:
    """Return the day number of `date`, or 0 if it does not fit `date_format`."""
    try:
        return datetime.strptime(date, date_format).toordinal()
    except ValueError:
        return 0
