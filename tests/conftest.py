import json
import logging
from dataclasses import dataclass

import numpy as np
import pytest
from hypothesis import settings

from natmal.cli.main import main
from natmal.text.config import CorpusParameters
from natmal.text.corpus import Corpus

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


def pytest_make_parametrize_id(val, argname):
    # Compressed bytes contain a timestamp, and parallel workers must agree on each test's name.
    return argname if isinstance(val, bytes) else None


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)


@pytest.fixture
def cli(capsys):
    """Run `natmal ARGS...` in this process."""

    def run_command(*args):
        capsys.readouterr()
        try:
            status = main([str(arg) for arg in args])
        except SystemExit as exit_request:
            status = exit_request.code
        return Outcome(status, *capsys.readouterr())

    return run_command


@pytest.fixture(scope="session")
def wordnet():
    from natmal.lexicon.wordnet.files import DEBIAN_WORDNET_DIRECTORY

    if not (DEBIAN_WORDNET_DIRECTORY / "data.noun").exists():
        pytest.skip("needs Debian's package wordnet-base")


@pytest.fixture(scope="session")
def hangul_font():
    from matplotlib import font_manager

    paths = [path for path in font_manager.findSystemFonts() if "emoji" not in path.lower()]
    if not any(font_manager.get_font(path).get_char_index(ord("한")) for path in paths):
        pytest.skip("no installed font has Hangul")


@pytest.fixture
def finite_differences():
    """Return a function that estimates the gradient of `loss()` with respect to an array."""

    def estimate_gradient(loss, array, step=1e-6):
        gradient, base_loss = np.zeros_like(array), loss()
        for index in np.ndindex(array.shape):
            array[index] += step
            gradient[index] = (loss() - base_loss) / step
            array[index] -= step
        return gradient

    return estimate_gradient


@pytest.fixture
def read_lines():
    """Return a function that reads a corpus as lines of space-separated tokens."""

    def read_corpus(source, **parameters):
        corpus = Corpus.read(source, CorpusParameters(**{"min_count": 1, **parameters}))
        lines = [[]]
        for word_id in corpus.ids.tolist():
            if word_id < 0:
                lines.append([])
            else:
                lines[-1].append(corpus.vocabulary.words[word_id])
        assert lines.pop() == []
        return [" ".join(line) for line in lines]

    return read_corpus


@pytest.fixture
def write_file(tmp_path):
    """Return a function that writes a temporary file and returns its path."""

    def write_content(content, name="corpus.txt"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write_content


@pytest.fixture
def get_log_text(caplog):
    caplog.set_level(logging.INFO, "natmal")
    return lambda: "\n".join(caplog.messages)
