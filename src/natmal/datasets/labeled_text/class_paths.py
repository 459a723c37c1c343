"""Classes that are named by paths: a directory or a file for each class."""

import os
from collections.abc import Sequence
from pathlib import Path

from natmal.errors import InputError
from natmal.io.encoding import NotTextError
from natmal.io.files import COMPRESSED_SUFFIXES, expand_user_path, translate_read_errors
from natmal.io.inputs import list_input_files, open_inputs
from natmal.io.tabular.columns import ColumnSelector
from natmal.io.tabular.parameters import TableParameters
from natmal.io.tabular.reader import is_table_name, read_file
from natmal.io.tabular.table import ColumnError, Table, normalize_name
from natmal.utils.diagnostics import RateLimitedLogger

_MIN_ID_COUNT = 20  # this many values without a repeat are ids, not labels


def find_class_root(path: Path) -> Path | None:
    """Return the directory that has a directory for each class, in `path` or its archive."""
    path = expand_user_path(path)
    if path.is_dir():
        files = list_input_files([path])
    elif path.is_file():
        files = [Path(file.name) for file in open_inputs(path) if not file.is_explicit]
    else:
        return None
    directories = {file.parent for file in files if not is_table_name(file)}
    if len(directories) > 1:
        return Path(os.path.commonpath(directories))
    has_tables = any(map(is_table_name, files))
    return path if path.is_dir() and directories != {path} and not has_tables else None


def get_class_names(
    paths: Sequence[Path], selector: ColumnSelector, parameters: TableParameters
) -> list[str]:
    """Return the label that each path names, or no labels if any path has its own."""
    if len(paths) < 2 or not all(_is_unlabeled(path, selector, parameters) for path in paths):
        return []
    paths = [Path(os.path.abspath(expand_user_path(p))) for p in paths]  # noqa: PTH100 (keeps links)
    if all(path.is_dir() for path in paths):
        return [path.name for path in paths]
    # data/* may include a README, and data/*/* is a file for each text.
    if any(path.is_dir() or path.parent != paths[0].parent for path in paths):
        raise InputError(
            "These paths contain no labels, and it is not clear what the classes are. "
            "Pass a directory for each class, or a file for each class from one directory."
        )
    names = [Path(p.stem if p.suffix.lower() in COMPRESSED_SUFFIXES else p.name) for p in paths]
    if len({name.stem for name in names}) == 1:
        return [name.suffix[1:] or name.stem for name in names]  # reviews.pos, reviews.neg
    return [name.stem for name in names]


def _is_unlabeled(path: Path, selector: ColumnSelector, parameters: TableParameters) -> bool:
    """Judge by the first file that has text. A pipe cannot be inspected and then read."""
    if not (expand_user_path(path).is_dir() or expand_user_path(path).is_file()) or find_class_root(
        path
    ):
        return False
    for file in open_inputs(path):
        try:
            with translate_read_errors(file.name):
                content = read_file(file, selector.create_schema(), parameters, RateLimitedLogger())
                return not content.is_fasttext and all(
                    _has_only_texts(t, selector) for t in content.tables
                )
        except NotTextError:
            continue
        except ColumnError:
            break
    return False


def _has_only_texts(table: Table, selector: ColumnSelector) -> bool:
    selection = selector.select_columns(table, is_labeled=False)
    others = [
        (name, table.get_sample(n))
        for n, name in enumerate(table.columns)
        if n not in selection.text_indices
    ]
    return (
        selector.label_column is None
        and selection.label_index is None
        and all(
            normalize_name(name) == "id" or len(cells) == len(set(cells)) >= _MIN_ID_COUNT
            for name, cells in others
        )
    )
