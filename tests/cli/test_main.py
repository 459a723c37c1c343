import signal
import subprocess
import sys

import pytest

SCRIPT = "from natmal.cli.main import run_console_script; raise SystemExit(run_console_script())"


def run_shell(command, setup_code=""):
    """Run a shell command in which `natmal` first executes the Python code `setup_code`."""
    line = f'natmal() {{ exec "$0" -c "$code" "$@"; }}; code=$1; {command}'
    arguments = ["sh", "-c", line, sys.executable, f"{setup_code}\n{SCRIPT}"]
    return subprocess.run(arguments, capture_output=True, text=True, check=False, timeout=300)


@pytest.fixture(autouse=True)
def vectors_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (path := tmp_path / "in.vec").write_text("2 2\nriver 1 0\nlake 1 1\n")
    return path


@pytest.mark.parametrize(
    ("command", "status", "message"),
    [
        ("tokenize - <&-", 1, "Error: Cannot read standard input: Bad file descriptor.\n"),
        ("info in.vec >&-", 1, "Error: Bad file descriptor.\n"),
        ("convert in.vec out.bin <&- >&-", 0, "Wrote 2 words"),
        ("convert in.vec out.bin 2>&-", 0, ""),
        ("convert in.vec out.bin 2</dev/null", 0, ""),  # Each write fails, as on a full disk.
    ],
)
def test_closed_stream_is_error_only_if_it_carries_data(command, status, message):
    result = run_shell(f"natmal {command}")
    assert (result.returncode, result.stdout) == (status, "")
    assert message in result.stderr
    assert "Traceback" not in result.stderr


@pytest.mark.parametrize(
    ("prefix", "status", "expected_names"),
    [("", 129, ["in.vec"]), ("trap '' HUP;", 0, ["in.vec", "out.bin"])],
)
def test_sighup_removes_temporary_file_unless_ignored(tmp_path, prefix, status, expected_names):
    setup_code = "import os, signal; os.fsync = lambda _: signal.raise_signal(signal.SIGHUP)"
    assert run_shell(f"{prefix} natmal convert in.vec out.bin", setup_code).returncode == status
    assert sorted(path.name for path in tmp_path.iterdir()) == expected_names


def test_sigint_terminates_immediately_while_kiwi_loads():
    """Python's handler cannot run while the real Kiwi loads, so the default action is needed."""
    setup_code = (
        "import signal, sys, types; sys.modules['kiwipiepy'] = types.SimpleNamespace("
        "Kiwi=lambda **_: signal.raise_signal(signal.SIGINT)); sys.stderr.isatty = lambda: True"
    )
    result = run_shell("natmal tokenize in.vec --tokenizer kiwi", setup_code)
    assert (result.returncode, result.stderr) == (-signal.SIGINT, "")


@pytest.mark.parametrize("next_expression", ["1 / 0", "time.sleep(600)"])
def test_sigint_in_callback_from_c_is_reraised(next_expression):
    setup_code = (
        "import ctypes, signal, time; from natmal.vectors.formats import registry; "
        "callback = ctypes.CFUNCTYPE(None)(lambda: signal.raise_signal(signal.SIGINT)); "
        f"registry.read_vectors = lambda *_: callback() or {next_expression}"
    )
    result = run_shell("natmal info in.vec", setup_code)
    assert (result.returncode, result.stderr) == (-signal.SIGINT, "Interrupted.\n")


def test_memory_error_prints_short_message(cli, vectors_path, monkeypatch):
    monkeypatch.setattr(
        "natmal.vectors.formats.registry.read_vectors", lambda *_: bytearray(1 << 60)
    )
    outcome = cli("info", vectors_path)
    assert (outcome.status, outcome.err) == (1, "Error: Out of memory.\n")


@pytest.mark.parametrize(("module_name", "is_frozen"), [("other", True), ("triton", False)])
def test_script_freezes_objects_unless_triton_is_imported(module_name, is_frozen):
    setup_code = (
        f"import atexit, gc, sys; sys.modules['{module_name}'] = gc; "
        "initial_count = gc.get_freeze_count(); "
        "atexit.register(lambda: print(gc.get_freeze_count() > initial_count))"
    )
    assert run_shell("natmal info in.vec", setup_code).stdout.splitlines()[-1] == str(is_frozen)


@pytest.mark.parametrize(
    "arguments",
    [["info", "in.vec", "{}"], ["info", "in.vec", "--{}"], ["--{}"], ["classify", "--{}"], ["{}"]],
)
def test_argument_error_escapes_control_characters(cli, arguments):
    outcome = cli(*(argument.format("\x1b]0;title\x07") for argument in arguments))
    assert outcome.status == 2
    assert r"\x1b]0;title\x07" in outcome.err
    assert "\x1b]" not in outcome.err
