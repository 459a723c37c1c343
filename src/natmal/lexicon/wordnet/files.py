"""Locate a WordNet database, and read its files from a directory or a zip archive."""

import os
import sys
import zipfile
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePosixPath

from natmal.errors import PYTHON, InputError
from natmal.io.files import PathLike, expand_user_path, translate_read_errors
from natmal.parameters import format_parameter_name

DEBIAN_WORDNET_DIRECTORY = Path("/usr/share/wordnet")

_MARKER_FILE = "data.noun"
_NLTK_SUBPATHS = ["corpora/wordnet", "corpora/wordnet.zip"]
# Relative to Princeton's distribution, the parent of a database, or an NLTK data directory.
_KNOWN_SUBPATHS = ["dict", "wordnet", "wordnet.zip", *_NLTK_SUBPATHS]
_DOWNLOAD_HINT = f"Download it with: {PYTHON} -m nltk.downloader wordnet"


class WordNetFiles:
    """The files of one database, in the directory `path` or in a directory of the zip `path`."""

    def __init__(self, path: Path, archive_directory: PurePosixPath | None = None) -> None:
        self.path, self._archive_directory = path, archive_directory
        self._contents: dict[str, bytes] = {}

    def read_bytes(self, name: str) -> bytes:
        """Return the content of the file `name`, which is cached after the first call."""
        if name not in self._contents:
            try:
                with translate_read_errors(self.path / name):
                    self._contents[name] = self._read_uncached(name)
            except (KeyError, zipfile.BadZipFile) as error:
                raise self.create_corruption_error(f"{name} cannot be extracted") from error
        return self._contents[name]

    def create_corruption_error(self, reason: str) -> InputError:
        """Return an error that names this database and says how to replace it."""
        return InputError(
            f"The WordNet database in {self.path} is corrupt: {reason}. {_DOWNLOAD_HINT}"
        )

    def _read_uncached(self, name: str) -> bytes:
        if self._archive_directory is None:
            return (self.path / name).read_bytes()
        with zipfile.ZipFile(self.path) as archive:
            return archive.read(str(self._archive_directory / name))


def find_wordnet(path: PathLike | None) -> WordNetFiles:
    """Find the database at or just below `path`, or the installed one if `path` is None."""
    if path is None:
        return _find_installed_wordnet()
    root = expand_user_path(path)
    with translate_read_errors(path):
        root.stat()
        files = next(_iter_databases([root, *(root / name for name in _KNOWN_SUBPATHS)]), None)
        files = files or next(
            _iter_databases(sorted([*root.glob("*/"), *root.glob("*/dict")])), None
        )
    if files is None:
        raise InputError(
            f"{path} contains no WordNet database. Set {format_parameter_name('wordnet_dir')} to "
            f"the directory that contains {_MARKER_FILE}, or to a zip archive of it. Extract any "
            "other kind of archive first."
        )
    return files


def list_nltk_data_directories() -> list[str]:
    """Return `nltk.data.path` without importing NLTK, which takes a second."""
    if nltk_data := sys.modules.get("nltk.data"):  # The program may have changed the list.
        return list(nltk_data.path)
    user_paths = [*os.environ.get("NLTK_DATA", "").split(os.pathsep), "~/nltk_data"]
    parents = [Path(sys.prefix, name) for name in ("", "share", "lib")]
    if sys.platform == "win32":
        parents += map(Path, [os.environ.get("APPDATA", "C:/"), "C:/", "D:/", "E:/"])
    else:
        parents += map(Path, ["/usr/share", "/usr/local/share", "/usr/lib", "/usr/local/lib"])
    directories = [os.path.expanduser(path) for path in user_paths if path]  # noqa: PTH111
    return directories + [str(parent / "nltk_data") for parent in parents]


def _find_installed_wordnet() -> WordNetFiles:
    """Find the download of NLTK's downloader, or else Debian's wordnet-base package."""
    nltk_paths = [
        Path(directory, subpath)
        for directory in list_nltk_data_directories()
        for subpath in _NLTK_SUBPATHS
    ]
    if files := next(_iter_databases([*nltk_paths, DEBIAN_WORDNET_DIRECTORY]), None):
        return files
    raise InputError(
        f"WordNet is not installed. {_DOWNLOAD_HINT}\nOr set "
        f"{format_parameter_name('wordnet_dir')} to an existing database."
    )


def _iter_databases(paths: Iterable[Path]) -> Iterator[WordNetFiles]:
    for path in paths:
        # os.path.isfile returns False for a directory without search permission.
        if os.path.isfile(path / _MARKER_FILE):  # noqa: PTH113
            yield WordNetFiles(path)
        elif zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                for member in map(PurePosixPath, archive.namelist()):
                    if member.name == _MARKER_FILE:
                        yield WordNetFiles(path, member.parent)
