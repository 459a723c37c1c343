import os
import subprocess
import sys
import zipfile

import nltk.data
import pytest

from natmal import Thesaurus
from natmal.errors import InputError
from natmal.lexicon.wordnet import files
from natmal.lexicon.wordnet.files import DEBIAN_WORDNET_DIRECTORY, find_wordnet

pytestmark = pytest.mark.usefixtures("wordnet")

DATABASE_FILES = [
    *DEBIAN_WORDNET_DIRECTORY.glob("index.*"),
    *DEBIAN_WORDNET_DIRECTORY.glob("data.*"),
    *DEBIAN_WORDNET_DIRECTORY.glob("*.exc"),
]


@pytest.fixture(scope="module")
def nltk_data_directory(tmp_path_factory):
    """A directory with the layout that NLTK's downloader creates."""
    directory = tmp_path_factory.mktemp("nltk_data")
    (directory / "corpora").mkdir()
    with zipfile.ZipFile(directory / "corpora/wordnet.zip", "w") as archive:
        for path in DATABASE_FILES:
            archive.write(path, f"wordnet/{path.name}", zipfile.ZIP_DEFLATED, 1)
    return directory


def link_database(directory, excluded_name=None):
    directory.mkdir(parents=True)
    for path in DATABASE_FILES:
        if path.name != excluded_name:
            (directory / path.name).symlink_to(path)
    return directory


def test_list_nltk_data_directories_matches_nltk():
    code = (
        "from natmal.lexicon.wordnet.files import list_nltk_data_directories\n"
        "directories = list_nltk_data_directories()\n"
        "import nltk.data\n"
        "assert directories == nltk.data.path, directories"
    )
    environment = os.environ | {"NLTK_DATA": os.pathsep.join(["~/first", "", "second"])}
    subprocess.run([sys.executable, "-c", code], env=environment, check=True)


def test_find_wordnet_prefers_nltk_download(monkeypatch, nltk_data_directory):
    directories = [str(nltk_data_directory / "missing"), str(nltk_data_directory)]
    monkeypatch.setattr(nltk.data, "path", directories)
    thesaurus = Thesaurus()
    assert "wordnet.zip" in repr(thesaurus)
    assert thesaurus.senses("good") == Thesaurus(DEBIAN_WORDNET_DIRECTORY).senses("good")


def test_find_wordnet_falls_back_to_debian_package(monkeypatch):
    monkeypatch.setattr(nltk.data, "path", [])
    assert "dog" in Thesaurus()


def test_missing_wordnet_error_names_download_command(monkeypatch, tmp_path):
    monkeypatch.setattr(nltk.data, "path", [])
    monkeypatch.setattr(files, "DEBIAN_WORDNET_DIRECTORY", tmp_path)
    with pytest.raises(InputError, match=r"python\S* -m nltk\.downloader wordnet"):
        Thesaurus()


def test_find_wordnet_accepts_parent_directories(nltk_data_directory, tmp_path):
    directory = link_database(tmp_path / "WordNet-3.0/dict")
    for database_path in (directory, nltk_data_directory / "corpora/wordnet.zip"):
        for path in (database_path, database_path.parent, database_path.parent.parent):
            assert find_wordnet(path).path == database_path
    assert "dog" in Thesaurus(tmp_path)
    assert len(list(directory.iterdir())) == len(DATABASE_FILES)


def test_find_wordnet_rejects_path_without_database(tmp_path):
    with pytest.raises(InputError, match="No such file"):
        Thesaurus(tmp_path / "missing")
    (tmp_path / "WordNet.tar.gz").write_bytes(b"\x1f\x8b")
    for path in (tmp_path, tmp_path / "WordNet.tar.gz"):
        with pytest.raises(InputError, match="contains no WordNet"):
            Thesaurus(path)


@pytest.mark.parametrize(
    ("name", "content"),
    [("data.verb", b""), ("index.verb", b"go v 3\n"), ("verb.exc", b"\xff"), ("index.adv", b"")],
)
def test_error_names_missing_or_corrupt_file(tmp_path, name, content):
    directory = link_database(tmp_path / "dict", excluded_name=name)
    with pytest.raises(InputError, match=name):
        Thesaurus(directory).senses("go")
    (directory / name).write_bytes(content)
    with pytest.raises(InputError, match=f"dict is corrupt: .*{name}"):
        Thesaurus(directory).senses("go")
