import errno
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from natmal import FastText, GloVe, NatmalError, NatmalWarning, Vectors, Word2Vec
from natmal.errors import OutputError, SettingError
from natmal.io import container, files

FIXTURES = Path(__file__).parent / "fixtures"
LINES = ["the tortoise jumped into the lake", "a hare ran over the hill"] * 50

# Kills itself at the n-th call or return in natmal, on any thread, during training or a checkpoint.
SELF_KILLING_SCRIPT = """
import itertools, os, signal, sys, threading
from natmal.cli.main import main
from natmal.embeddings.training.backends import cpu
from natmal.embeddings.training.epoch_runner import EpochRunner

kill_index, calls, run = int(sys.argv.pop(1)), itertools.count(1), EpochRunner.run

def count_call(frame, *_):
    if frame.f_globals.get("__name__", "").startswith("natmal") and next(calls) == kill_index:
        os.kill(os.getpid(), signal.SIGKILL)

def run_profiled(*args):
    threading.setprofile(count_call), sys.setprofile(count_call)
    run(*args)
    threading.setprofile(None), sys.setprofile(None)

EpochRunner.run, cpu.CHUNKS_PER_JOB = run_profiled, 4
main(sys.argv[1:])
print(next(calls))
"""


@pytest.fixture
def short_jobs(monkeypatch):
    """Split an epoch into several jobs, between which training can pause."""
    monkeypatch.setattr("natmal.embeddings.training.backends.cpu.CHUNKS_PER_JOB", 4)


class StopTraining(Exception):
    pass


def create_stop_callback(last_epoch):
    def on_epoch(epoch, _):
        if epoch == last_epoch:
            raise StopTraining

    return on_epoch


@pytest.mark.parametrize("method", ["skipgram", "cbow", "fasttext", "glove"])
@pytest.mark.usefixtures("short_jobs")
def test_killed_run_resumes_bit_identically(cli, long_corpus, tmp_path, method):
    """Each method is killed at five random points."""
    arguments = ["train", long_corpus, *f"--method {method} --dim 8 --epochs 3 --seed 1".split()]
    assert cli(*arguments, "--threads", 2, "-o", tmp_path / "uninterrupted.safetensors").status == 0
    expected = (tmp_path / "uninterrupted.safetensors").read_bytes()
    output, directory = tmp_path / "out.safetensors", tmp_path / "run"
    arguments += [
        "--threads",
        "2",
        "-o",
        output,
        "--checkpoint",
        directory,
        "--checkpoint-every",
        "0",
    ]

    def run_until_call(call):
        shutil.rmtree(directory, ignore_errors=True)
        output.unlink(missing_ok=True)
        command = [sys.executable, "-c", SELF_KILLING_SCRIPT, str(call), *arguments]
        return subprocess.run(command, capture_output=True, check=False)

    call_count, resumed_count = int(run_until_call(0).stdout), 0
    rng = np.random.default_rng(list(method.encode()))
    for fraction in (np.arange(5) + rng.random(5)) / 5.5:
        assert run_until_call(1 + int(fraction * call_count)).returncode == -signal.SIGKILL
        assert not output.exists()
        resumed_count += "Resuming from the checkpoint" in cli(*arguments).err
        assert output.read_bytes() == expected
        assert not list(directory.glob("*.part"))
    assert resumed_count >= 3


@pytest.mark.parametrize("model", [Word2Vec, GloVe])
@pytest.mark.usefixtures("short_jobs")
def test_sigint_saves_checkpoint_in_mid_epoch(long_corpus, tmp_path, caplog, model):
    parameters = {"dim": 8, "epochs": 2, "seed": 1, "threads": 2}
    expected = model(**parameters).fit(long_corpus)

    def send_sigint(epoch, _):
        if epoch == 1:
            signal.raise_signal(signal.SIGINT)

    with pytest.raises(KeyboardInterrupt):
        model(checkpoint=tmp_path, **parameters).fit(long_corpus, send_sigint)
    assert 50 < int(caplog.text.split("Saved a checkpoint at ")[1].split("%")[0]) < 100
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler

    resumed = model(checkpoint=tmp_path, **parameters).fit(long_corpus)
    assert resumed.vectors.matrix.tobytes() == expected.vectors.matrix.tobytes()
    assert resumed.losses == expected.losses


def test_kill_during_save_keeps_previous_checkpoint(cli, long_corpus, tmp_path):
    """Each save syncs its file and then its directory, so the third fsync is in the second."""
    program = (
        "import os; from natmal.cli.main import run_console_script; signals = [None, None, 9]; "
        "os.fsync = lambda _: signals.pop(0) and os.kill(os.getpid(), 9); run_console_script()"
    )
    directory = tmp_path / "run"
    arguments = ["train", long_corpus, "-o", tmp_path / "out.bin", "--epochs", "2", "--seed", "1"]
    arguments += ["--dim", "8", "--checkpoint", directory, "--checkpoint-every", "0"]
    subprocess.run([sys.executable, "-c", program, *arguments], capture_output=True, check=False)
    assert len(list(directory.glob("*.part"))) == 1
    assert "Resuming from the checkpoint, at 50%" in cli(*arguments).err
    assert not list(directory.glob("*.part"))


@pytest.mark.parametrize("loss", ["negative", "hierarchical", "softmax"])
def test_unseeded_run_resumes_with_same_random_choices(tmp_path, loss):
    def fit_model(directory, on_epoch=None):
        model = Word2Vec(dim=8, epochs=4, loss=loss, checkpoint=directory, checkpoint_every=0)
        return model.fit(LINES, on_epoch)

    with pytest.raises(StopTraining):
        fit_model(tmp_path / "original", create_stop_callback(2))
    shutil.copytree(tmp_path / "original", tmp_path / "copy")
    reported = []
    original, copied = (
        fit_model(tmp_path / "original", lambda *report: reported.append(report)),
        fit_model(tmp_path / "copy"),
    )
    np.testing.assert_array_equal(original.vectors.matrix, copied.vectors.matrix)
    assert reported == list(enumerate(copied.losses, 1))
    assert original.predict_context("hare") == copied.predict_context("hare")


@pytest.mark.parametrize("last_epoch", [1, 2])
@pytest.mark.parametrize("model", [Word2Vec, FastText])
def test_warm_start_can_be_resumed(tmp_path, model, last_epoch):
    parameters = {"init": model(dim=8).fit(LINES).vectors, "epochs": 3, "seed": 2}
    text = [*LINES, *["the otter swam over the lake"] * 20]
    checkpoint_parameters = parameters | {"checkpoint": tmp_path, "checkpoint_every": 0}
    with pytest.raises(StopTraining):
        model(**checkpoint_parameters).fit(text, create_stop_callback(last_epoch))
    resumed, expected = model(**checkpoint_parameters).fit(text), model(**parameters).fit(text)
    np.testing.assert_array_equal(resumed.vectors.matrix, expected.vectors.matrix)


def test_thread_count_may_change_on_resume(long_corpus, tmp_path):
    parameters = {"dim": 8, "epochs": 2, "checkpoint": tmp_path, "checkpoint_every": 0}
    interrupted = Word2Vec(threads=2, **parameters)
    with pytest.raises(StopTraining):
        interrupted.fit(long_corpus, create_stop_callback(1))
    first, second = Word2Vec(threads=1, **parameters).fit(long_corpus).losses
    assert [first] == interrupted.losses
    assert second < first


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (Word2Vec(dim=9), r"other settings: dim .*was 8 and is 9"),
        (Word2Vec(dim=8, seed=3, window=2), r"seed .*was not set and is 3; window .*was 5 and"),
        (Word2Vec(dim=8, tokenizer="space"), r"tokenizer .*was words and is space"),
        (Word2Vec(dim=8, stop_words=["the"]), r"stop_words .*was not set and is on"),
        (GloVe(dim=8), r"other settings: method .*was skipgram and is glove\."),
    ],
)
def test_changed_parameters_are_rejected_by_name(tmp_path, model, message):
    Word2Vec(dim=8, checkpoint=tmp_path).fit(LINES)
    original_bytes = (tmp_path / "checkpoint.safetensors").read_bytes()
    model.checkpoint = tmp_path
    with pytest.raises(SettingError, match=message):
        model.fit(LINES)
    assert (tmp_path / "checkpoint.safetensors").read_bytes() == original_bytes


def test_corpus_is_compared_by_content(tmp_path):
    first, second = tmp_path / "first.txt", tmp_path / "second.txt"
    first.write_text("\n".join(LINES))
    second.write_text("\n".join(reversed(LINES)))
    model = Word2Vec(dim=8, checkpoint=tmp_path / "run")
    expected = model.fit(first).vectors.matrix
    with pytest.raises(SettingError, match=r"another corpus: .*first\.txt.*, not .*second\.txt"):
        model.fit(second)
    moved = shutil.copy(first, tmp_path / "moved.txt")
    np.testing.assert_array_equal(model.fit(moved).vectors.matrix, expected)
    shutil.copy(second, first)
    with pytest.raises(SettingError, match=r"first\.txt.*which has changed since"):
        model.fit(first)


def test_changed_init_is_rejected(tmp_path):
    original, alternative = (Vectors(["hare"], np.full((1, 4), value)) for value in (1.0, 2.0))
    Word2Vec(init=original, checkpoint=tmp_path).fit(LINES)
    with pytest.raises(SettingError, match="another init"):
        Word2Vec(init=alternative, checkpoint=tmp_path).fit(LINES)


def test_directory_is_locked_during_run(tmp_path):
    def start_second_run(*_):
        Word2Vec(checkpoint=tmp_path).fit(LINES)

    first = Word2Vec(checkpoint=tmp_path)
    with pytest.raises(OutputError, match="Another run is using"):
        first.fit(LINES, start_second_run)
    start_second_run()


def test_checkpoint_may_be_inside_corpus_directory(cli, tmp_path):
    (tmp_path / "texts").mkdir()
    (tmp_path / "texts" / "one.txt").write_text("\n".join(LINES))
    arguments = ["train", tmp_path / "texts", "-o", tmp_path / "out.bin", "--json"]
    first, repeated = (
        cli(*arguments, "--checkpoint", tmp_path / "texts" / "run") for _ in range(2)
    )
    assert repeated.json["loss"] == first.json["loss"]


def test_truncated_checkpoint_error_names_file(tmp_path):
    Word2Vec(dim=8, checkpoint=tmp_path).fit(LINES)
    path = tmp_path / "checkpoint.safetensors"
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(NatmalError, match=r"checkpoint\.safetensors"):
        Word2Vec(dim=8, checkpoint=tmp_path).fit(LINES)


def test_invalid_directory_is_rejected_before_reading(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(OutputError, match=r"Cannot write .*file"):
        Word2Vec(checkpoint=tmp_path / "file").fit(tmp_path / "missing.txt")


@pytest.mark.parametrize("model", [Word2Vec, FastText, GloVe])
def test_version_1_checkpoint_resumes(tmp_path, model):
    """Each was saved after 2 epochs of 4."""
    stored = FIXTURES / f"checkpoint-v1-{model.__name__.lower()}.safetensors"
    shutil.copy(stored, tmp_path / "checkpoint.safetensors")
    parameters = {"dim": 4, "epochs": 4, "seed": 1}
    resumed = model(checkpoint=tmp_path, **parameters).fit(LINES).vectors
    np.testing.assert_allclose(resumed.matrix, model(**parameters).fit(LINES).wv.matrix, atol=0.01)


def load_checkpoint(directory):
    return container.load(directory / "checkpoint.safetensors", "checkpoint", 1, "natmal train")


def raise_disk_full(*_args, **_kwargs):
    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


@pytest.mark.parametrize(
    ("model", "tensor_names"), [(Word2Vec, {"inputs", "outputs"}), (GloVe, {"vectors", "scalars"})]
)
def test_checkpoint_has_exact_keys(tmp_path, model, tensor_names):
    model(dim=4, epochs=1, checkpoint=tmp_path).fit(LINES)
    stored = load_checkpoint(tmp_path)
    expected = {"settings", "inputs", "entropy", "tokenizer_version", "sums", "done", "share"}
    assert (set(stored.metadata), set(stored.tensors)) == (expected, tensor_names)


@pytest.mark.parametrize(("module", "name"), [(os, "fsync"), (Path, "mkdir")])
@pytest.mark.parametrize("model", [Word2Vec, GloVe])
def test_full_checkpoint_disk_warns_once_and_finishes(tmp_path, monkeypatch, model, module, name):
    parameters = {"dim": 4, "epochs": 3, "seed": 1}
    expected = model(**parameters).fit(LINES).vectors.matrix
    monkeypatch.setattr(module, name, raise_disk_full)
    with pytest.warns(NatmalWarning, match="No checkpoint was saved") as caught:
        fitted = model(checkpoint=tmp_path / "run", checkpoint_every=0, **parameters).fit(LINES)
    assert len(caught) == 1
    np.testing.assert_array_equal(fitted.vectors.matrix, expected)


def test_checkpoint_on_full_disk_resumes(tmp_path, monkeypatch):
    model = Word2Vec(dim=4, epochs=2, checkpoint=tmp_path)
    expected = model.fit(LINES).vectors.matrix

    def check_output(path):
        with files.translate_write_errors(path):
            raise_disk_full()

    monkeypatch.setattr(files, "check_output", check_output)
    np.testing.assert_array_equal(model.fit(LINES).vectors.matrix, expected)


def test_unknown_fields_and_tensors_are_ignored(tmp_path):
    model = Word2Vec(dim=4, epochs=2, checkpoint=tmp_path)
    expected = model.fit(LINES).vectors.matrix
    stored = load_checkpoint(tmp_path)
    metadata = stored.metadata
    for record in metadata, metadata["settings"], metadata["inputs"], metadata["inputs"]["corpus"]:
        record["future"] = 1
    stored.tensors["future"] = np.ones(3, np.uint8)
    container.save(tmp_path / "checkpoint.safetensors", stored)
    np.testing.assert_array_equal(model.fit(LINES).vectors.matrix, expected)


def test_missing_parameter_is_compared_with_its_default(tmp_path):
    model = Word2Vec(dim=4, epochs=2, checkpoint=tmp_path)
    expected = model.fit(LINES).vectors.matrix
    stored = load_checkpoint(tmp_path)
    del stored.metadata["settings"]["window"], stored.metadata["settings"]["plain_text"]
    container.save(tmp_path / "checkpoint.safetensors", stored)
    np.testing.assert_array_equal(model.fit(LINES).vectors.matrix, expected)
    with pytest.raises(SettingError, match=r"window .*was 5 and is 2"):
        model.set_params(window=2).fit(LINES)


@pytest.mark.parametrize("is_version_1", [False, True])
def test_resumed_run_keeps_tokenizer_version(tmp_path, is_version_1):
    """Version 1 reads <hill> as the word hill, so this corpus has the fixture's tokens."""
    model = Word2Vec(dim=4, epochs=4, seed=1, checkpoint=tmp_path)
    lines = [line.replace("hill", "<hill>") for line in LINES]
    if is_version_1:
        fixture = FIXTURES / "checkpoint-v1-word2vec.safetensors"
        shutil.copy(fixture, tmp_path / "checkpoint.safetensors")
    versions = [model.fit(lines).vectors.tokenizer.version for _ in range(2)]
    assert versions == [1 if is_version_1 else 2] * 2
    assert "hill" in model.vectors or not is_version_1
