"""An English corpus that needs no download: the docstrings of installed Python modules."""

import re
import sysconfig
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

# Parsing every file would take longer than training on them.
_DOCSTRING = re.compile(r'"""(.*?)"""', re.DOTALL)
_EXCLUDED_DIRS = {"test", "tests", "idle_test", "site-packages", "dist-packages", "encodings"}


def iter_paragraphs() -> Iterator[str]:
    """Yield the docstring paragraphs of the standard library, NumPy and SciPy, except doctests."""
    specs = filter(None, map(find_spec, ["numpy", "scipy"]))
    roots = [Path(sysconfig.get_path("stdlib")), *(Path(str(s.origin)).parent for s in specs)]
    for root in roots:
        for path in _iter_source_files(root):
            for docstring in _DOCSTRING.findall(path.read_text("utf-8", "replace")):
                for paragraph in docstring.split("\n\n"):
                    if ">>>" not in paragraph:
                        yield " ".join(paragraph.split())


def _iter_source_files(directory: Path) -> Iterator[Path]:
    for path in sorted(directory.iterdir()):
        if path.suffix == ".py":
            yield path
        elif path.is_dir() and path.name not in _EXCLUDED_DIRS:
            yield from _iter_source_files(path)
