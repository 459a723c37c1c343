import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from natmal import NatmalError, Vectors, Word2Vec

NATMAL = [sys.executable, "-m", "natmal"]


@pytest.fixture
def corpus(tmp_path):
    path = tmp_path / "corpus.txt"
    path.write_text(
        "The tortoise jumped into the lake.\nA hare ran over the hill!\n" * 50 + "Fin\n"
    )
    return path


def test_json_flag_prints_only_json(cli, corpus, tmp_path):
    outcome = cli("train", corpus, "-o", tmp_path / "out.safetensors", "--epochs", 2, "--json")
    result = outcome.json
    assert (result["words"], result["tokens"], len(result["loss"])) == (10, 601, 2)
    assert result["seconds"] > 0
    assert set(result) == {"words", "tokens", "seconds", "loss"}
    assert "Read 601 tokens and kept 10 words, covering 99.8% of the text." in outcome.err


@pytest.mark.parametrize("name", ["out.safetensors", "out.bin", "out.vec"])
def test_command_matches_python_api(cli, corpus, tmp_path, name):
    flags = (
        "--method cbow --dim 7 --window 2 --fixed-window --negative 3 --ns-exponent -0.5 --seed 4"
    )
    assert cli("train", corpus, "-o", tmp_path / name, *flags.split()).status == 0
    parameters = {"dim": 7, "window": 2, "negative": 3, "ns_exponent": -0.5, "seed": 4}
    expected = Word2Vec(method="cbow", fixed_window=True, **parameters).fit(corpus).vectors
    saved = Vectors.load(tmp_path / name)
    assert saved.words == expected.words
    np.testing.assert_array_equal(saved.matrix, expected.matrix)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--dim 0", "--dim"),
        ("--method lda", "--method"),
        ("--min-count 9999", "--min-count"),
        ("--lr 1000", "diverged"),
        ("--dim 100000000000", "GB of memory"),
        ("absent.txt", "absent.txt"),
    ],
)
def test_error_names_cause_and_keeps_existing_output(cli, corpus, tmp_path, flags, cause):
    output = tmp_path / "out.bin"
    output.write_text("original")
    outcome = cli("train", corpus, "-o", output, *flags.split())
    assert (outcome.status, outcome.out) == (1, "")
    assert cause in outcome.err
    assert output.read_text() == "original"
    assert set(tmp_path.iterdir()) == {corpus, output}


@pytest.mark.parametrize(
    ("output", "cause"), [("corpus.txt", "one of the inputs"), ("no/out.bin", "Cannot write")]
)
def test_invalid_output_is_rejected_before_training(cli, corpus, tmp_path, output, cause):
    original_bytes = corpus.read_bytes()
    outcome = cli("train", corpus, "-o", tmp_path / output)
    assert cause in outcome.err
    assert "Epoch" not in outcome.err
    assert corpus.read_bytes() == original_bytes


@pytest.mark.parametrize("method", ["skipgram", "fasttext", "lsa"])
def test_unsupported_key_is_rejected_before_training(cli, corpus, tmp_path, method):
    key = "\N{IDEOGRAPHIC SPACE}"
    corpus.write_text(f"one {key} two\nthree {key} one\n" * 50, encoding="utf-8")
    flags = ["--method", method, "--format", "projector", "--tokenizer", "space"]
    outcome = cli("train", corpus, "-o", tmp_path / "out", *flags)
    assert (outcome.status, repr(key) in outcome.err) == (1, True)
    assert "Read 300 tokens" not in outcome.err


@pytest.mark.parametrize(
    ("format", "key"),
    [("word2vec-binary", "a b"), ("word2vec-text", "a b"), ("glove", "a b"), ("fasttext", "a\0b")],
)
def test_each_format_checks_keys_before_first_epoch(format, key):
    model = Word2Vec(min_count=1)
    with pytest.raises(NatmalError, match="cannot store"):
        model.fit([["one", key]], output_format=format)
    assert model.losses == []


def test_sigint_ends_run_without_output(corpus, tmp_path):
    command = [*NATMAL, "train", corpus, "-o", tmp_path / "out.bin", "--epochs", "1000000000"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as run:
        next(line for line in run.stderr if line.startswith("Epoch"))
        run.send_signal(signal.SIGINT)
        assert run.stderr.read().endswith("Interrupted.\n")
    assert run.returncode == -signal.SIGINT  # which makes a shell end its loop
    assert list(tmp_path.iterdir()) == [corpus]


def test_sigterm_during_save_removes_temporary_file(corpus, tmp_path):
    program = (
        "import os, signal; from natmal.cli.main import run_console_script; "
        "os.fsync = lambda _: signal.raise_signal(signal.SIGTERM); run_console_script()"
    )
    command = [sys.executable, "-c", program, "train", corpus, "-o", tmp_path / "out.bin"]
    assert subprocess.run(command, capture_output=True, check=False).returncode == 143
    assert list(tmp_path.iterdir()) == [corpus]


def test_only_first_run_compiles(corpus, tmp_path):
    command = [*NATMAL, "train", corpus, "-o", tmp_path / "out.bin"]
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    first, later = (
        subprocess.run(command, env=environment, capture_output=True, text=True, check=True).stderr
        for _ in range(2)
    )
    assert first.count("Compiling") == 1
    assert "Compiling" not in later


def test_terminal_shows_progress_bar(cli, corpus, tmp_path, monkeypatch):
    arguments = ["train", corpus, "-o", tmp_path / "out.bin"]
    assert "words/s" not in cli(*arguments).err
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    stderr = cli(*arguments).err
    assert "words/s" in stderr
    assert "remaining" in stderr


@pytest.mark.parametrize("flag", ["--stop-words", "--init"])
def test_auxiliary_input_is_not_overwritten(cli, corpus, tmp_path, flag):
    (input_path := tmp_path / "old.txt").write_text("the 1 2\n")
    assert "one of the inputs" in cli("train", corpus, flag, input_path, "-o", input_path).err
    assert input_path.read_text() == "the 1 2\n"


def test_native_format_is_updated_in_place(cli, corpus, tmp_path):
    Vectors(["old"], [[1.0, 2.0]]).save(path := tmp_path / "model.safetensors")
    assert cli("train", corpus, "--init", path, "-o", path).status == 0
    assert {"old", "tortoise"} < set(Vectors.load(path))


def test_output_may_be_in_new_checkpoint_directory(cli, corpus, tmp_path):
    run = tmp_path / "run"
    assert cli("train", corpus, "--checkpoint", run, "-o", run / "out.bin").status == 0
    assert "tortoise" in Vectors.load(run / "out.bin")


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
def test_full_stdout_gives_short_error(corpus):
    with Path("/dev/full").open("wb") as full:
        run = subprocess.run([*NATMAL, "tokenize", corpus], stdout=full, stderr=subprocess.PIPE)
    assert run.returncode == 1
    assert run.stderr.endswith(b"Error: No space left on device.\n")


@pytest.mark.parametrize(
    ("flags", "is_suggested"),
    [
        ("", True),
        ("--method lsa", True),
        ("--method fasttext", False),
        ("--tokenizer space", False),
        ("--init old.vec", False),
    ],
)
def test_morphemes_are_suggested_only_where_useful(cli, tmp_path, monkeypatch, flags, is_suggested):
    monkeypatch.chdir(tmp_path)
    Path("ko.txt").write_text("배우가 연기를 배웠다\n영화가 정말 좋다\n" * 20, encoding="utf-8")
    Path("old.vec").write_text("1 2\nword 1 2\n")
    outcome = cli("train", "ko.txt", "-o", "out.safetensors", "--dim", 2, *flags.split())
    assert (outcome.status, "--tokenizer kiwi" in outcome.err) == (0, is_suggested)


def test_rare_korean_word_suggests_no_tokenizer(cli, corpus, tmp_path):
    corpus.write_text("mostly English words and 한글\n" * 20, encoding="utf-8")
    outcome = cli("train", corpus, "-o", tmp_path / "out.safetensors", "--dim", 2)
    assert (outcome.status, "kiwi" in outcome.err) == (0, False)
