"""Any source of a corpus as one stream of text blocks or of token lists."""

import html
import os
import re
from collections.abc import Generator, Iterable, Iterator, Mapping
from itertools import chain, repeat
from pathlib import Path
from typing import Any

from natmal.errors import InputError
from natmal.io.encoding import EmptyError, NotTextError
from natmal.io.files import expand_user_path
from natmal.io.inputs import InputFile, format_path, list_input_files, open_inputs
from natmal.io.lines import iter_line_batches
from natmal.io.tabular.columns import ColumnSelector
from natmal.io.tabular.parameters import list_columns
from natmal.io.tabular.reader import FASTTEXT_LABEL, read_file, skip_non_text_files
from natmal.io.tabular.records import read_frame, read_records
from natmal.io.tabular.table import RowError, Table
from natmal.parameters import format_parameter_name
from natmal.text.config import CorpusParameters
from natmal.text.tokenizer import WHITESPACE
from natmal.text.validation import convert_to_text, convert_to_tokens, is_token_list
from natmal.utils.diagnostics import RateLimitedLogger
from natmal.utils.values import is_data_frame, is_missing

MAX_TOKEN_CHARACTERS = 10_000_000
_BLOCK_CHARACTERS = 1 << 18
_WIKI_TAG = r"</?(?:doc|a|br|ref|nowiki|templatestyles|section|onlyinclude)\b[^<>\n]*>"
_PLAIN_TEXT_HINT = f"To read whole lines, set {format_parameter_name('plain_text')}"
_TEXT_COLUMN_HINT = (
    f". {_PLAIN_TEXT_HINT}. For a log with one event per row, also set "
    f"{format_parameter_name('group_column')} and {format_parameter_name('order_column')}"
)


class CorpusReader:
    """A corpus that is read once, as token lists if it `has_tokens`, and else as text blocks."""

    def __init__(self, source: Any, parameters: CorpusParameters) -> None:
        self.name, self._path_count = "the corpus", 0
        self._parameters, self._logger = parameters, RateLimitedLogger()
        self._selector = ColumnSelector(
            list_columns(parameters.text_column), text_column_hint=_TEXT_COLUMN_HINT
        )
        self._schema = self._selector.create_schema(
            parameters.group_column, parameters.order_column
        )
        self._owns_lists = isinstance(source, list | tuple)
        items, missing_count = iter(self._list_items(source)), 0
        while is_missing(first_item := next(items, "")):
            missing_count += 1
        self._items: Iterable[Any] = chain(repeat(None, missing_count), [first_item], items)
        if isinstance(first_item, Mapping):
            self._items = [read_records("the records", enumerate(self._items, 1))]
        self.has_tokens = is_token_list(first_item) and not isinstance(first_item, Table)
        self._event_log = None
        if parameters.group_column is not None:
            from natmal.text.event_log import EventLog

            self._event_log = EventLog(parameters.group_column, parameters.order_column)
            if self.has_tokens or next(self._iter_chunks(), None) is not None:
                raise InputError(f"{format_parameter_name('group_column')} applies only to tables.")
            self.has_tokens = self._event_log.has_items()
            sequences = self._event_log.iter_sequences()
            self._items = map(_join_item_words if self.has_tokens else " ".join, sequences)
            if self.has_tokens:
                self._logger.info("Items", "Each event is one token, as it is written.")
            self._logger.close()

    def iter_token_lists(self) -> Iterator[list[str]]:
        lists = (item if type(item) is list else convert_to_tokens(item) for item in self._items)
        # A generator may reuse its list.
        return lists if self._owns_lists else map(list.copy, lists)

    def iter_blocks(self) -> Iterator[str]:
        """Yield the text in blocks that end at a newline, or at white space in a very long line."""
        yield from self._join_into_blocks(self._iter_chunks())
        self._logger.close()

    def _join_into_blocks(self, chunks: Iterable[str]) -> Iterator[str]:
        pending: list[str] = []
        size = 0
        for chunk in chunks:
            if len(chunk) < _BLOCK_CHARACTERS // 8 and size < _BLOCK_CHARACTERS:
                pending.append(chunk)
                size += len(chunk)
                continue
            for start in range(0, len(chunk), _BLOCK_CHARACTERS):
                text = "".join([*pending, chunk[start : start + _BLOCK_CHARACTERS]])
                end = text.rfind("\n") + 1
                if not end and len(text) > 4 * _BLOCK_CHARACTERS:
                    end = max(map(text.rfind, WHITESPACE)) + 1
                if end:
                    yield text[:end]
                pending, size = [text[end:]], 0
                if len(pending[0]) > MAX_TOKEN_CHARACTERS:
                    raise InputError(
                        f"{self.name} has more than the limit of {MAX_TOKEN_CHARACTERS:,} "
                        f"characters with no white space among them, from {pending[0][:30]!r}."
                    )
        yield "".join(pending)

    def _list_items(self, source: Any) -> Iterable[Any]:
        if isinstance(source, str) and not _is_path(source):
            raise InputError(
                f"Cannot read {source[:200]!r}: No such file. "
                "A single string is read as a path, so put texts in a list: [text]."
            )
        if isinstance(source, str | os.PathLike):
            source = [Path(source)]
        if is_data_frame(source):
            return [read_frame(source)]
        if not is_token_list(source):
            raise InputError(
                "A corpus is a path, a data frame, or an iterable of paths, texts or token "
                f"lists, not of type {type(source).__name__}."
            )
        if isinstance(source, list | tuple) and source:
            if isinstance(source[0], os.PathLike):  # report a missing file before reading any
                list_input_files(item for item in source[1:] if isinstance(item, os.PathLike))
            elif isinstance(source[0], str) and os.path.isfile(source[0]):  # noqa: PTH113
                self._logger.warn(
                    "Paths as texts",
                    f"{source[0]!r} is read as a text. In a list, pass a file as a pathlib.Path.",
                )
        items: Iterable[Any] = source.to_pylist() if hasattr(source, "to_pylist") else source
        return items

    def _iter_chunks(self) -> Iterator[str]:
        for item in self._items:
            if isinstance(item, str):
                yield convert_to_text(item) + "\n"
            elif isinstance(item, Table):
                yield from self._read_tables([item])
            elif isinstance(item, os.PathLike):
                yield from self._read_path(item)
            else:
                yield convert_to_text(item) + "\n"

    def _read_path(self, path: os.PathLike[str]) -> Iterator[str]:
        self.name, has_text = "the corpus" if self._path_count else format_path(path), False
        self._path_count += 1
        for file in open_inputs(path):
            has_text |= yield from self._read_input(file)
        if not has_text:
            raise InputError(f"{format_path(path)} contains no text files.")

    def _read_input(self, file: InputFile) -> Generator[str, None, bool]:
        """Yield a file's text, and return whether it had any."""
        try:
            with skip_non_text_files(file, self._logger):
                yield from self._read_file(file)
                return True
        except RowError as error:
            raise InputError(f"{error} {_PLAIN_TEXT_HINT}.") from error
        return False

    def _read_file(self, file: InputFile) -> Iterator[str]:
        parameters, is_wiki = self._parameters, bool(re.match(rb"\W*<doc id=", file.sample[:99]))
        plain_text = parameters.plain_text or is_wiki
        content = read_file(file, self._schema, parameters, self._logger, plain_text=plain_text)
        if content.tables:
            return self._read_tables(content.tables)
        if parameters.text_column is not None or self._event_log:
            raise NotTextError(
                f"{file.name} is not a table, so it has no columns to select. "
                f"If it is one, set {format_parameter_name('delimiter')}."
            )
        if content.is_fasttext or (is_wiki and not parameters.plain_text):
            texts = (
                "\n".join([*lines, ""]) for lines in iter_line_batches(file.name, content.chunks)
            )
            return (_remove_wiki_tags(t) if is_wiki else FASTTEXT_LABEL.sub("", t) for t in texts)
        return self._read_plain_text(file, content.chunks)

    def _read_plain_text(self, file: InputFile, chunks: Iterator[str]) -> Iterator[str]:
        """Return the chunks to use. A reader of one shard overrides this to seek to its own."""
        return chunks

    def _read_tables(self, tables: list[Table]) -> Iterator[str]:
        if not tables[0].sample:
            raise EmptyError(tables[0].name, "has no rows")
        for selection in self._selector.select_tables(tables, self._logger, is_labeled=False):
            if self._event_log:
                self._event_log.add_table(selection, self._logger)
            else:
                for _, text, _ in selection.iter_rows(self._logger, keeps_prose=True):
                    yield convert_to_text(text or "") + "\n"


def _is_path(source: str) -> bool:
    """Return whether a string names a file, or is one word and so probably was meant to."""
    is_one_word = bool(re.fullmatch(r"[^\s\0]+", source))
    return is_one_word or (bool(source) and os.path.exists(expand_user_path(source)))  # noqa: PTH110


def _join_item_words(items: list[str]) -> list[str]:
    return ["_".join(item.split()) for item in items]


def _remove_wiki_tags(text: str) -> str:
    """WikiExtractor wraps articles in tags, and escapes the markup that it leaves in them."""

    def clean_line(match: re.Match[str]) -> str:
        return convert_to_text(re.sub(_WIKI_TAG, "", html.unescape(html.unescape(match[0]))))

    return re.sub(r"(?m)^[^<&\n]*+[<&].*", clean_line, text)
