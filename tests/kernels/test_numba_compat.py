"""The kernel cache across processes, with a kernel that compiles quickly."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numba import njit

import natmal.kernels
from natmal.kernels import numba_compat
from natmal.kernels.numba_compat import count_trailing_zeros

KERNEL_SOURCE = """
from natmal.kernels.jit import inline, kernel

@inline
def add_one(value):
    return value + 1

@kernel
def increment_number(value):
    return add_one(value)
"""
# The output is the result and the number of cache hits.
CALL_SOURCE = """
from tiny_kernel import increment_number
print(increment_number({argument}), increment_number.stats.cache_hits.total())
"""
# File permissions do not restrict root, so this simulates a read-only file system.
READ_ONLY_SETUP = """
import os, sys
def reject_writes(event, args):
    if event == "os.mkdir" or (event == "open" and args[2] & (os.O_WRONLY | os.O_RDWR)):
        raise OSError(30, "Read-only file system")
sys.addaudithook(reject_writes)
os.access = lambda path, mode: mode != os.W_OK
"""


@pytest.fixture
def package_cache(tmp_path, monkeypatch):
    """Copy the kernels package to a new working directory, and return its empty cache directory."""
    package = tmp_path / "natmal" / "kernels"
    package.mkdir(parents=True)
    (package.parent / "__init__.py").touch()
    for source in Path(natmal.kernels.__file__).parent.glob("*.py"):
        shutil.copy(source, package)
    (tmp_path / "tiny_kernel.py").write_text(KERNEL_SOURCE)
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("NUMBA_CACHE_DIR", raising=False)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "user_cache"))
    return package / "__pycache__"


def start_kernel(argument="1", setup_code=""):
    script = setup_code + CALL_SOURCE.format(argument=argument)
    return subprocess.Popen([sys.executable, "-B", "-c", script], stdout=subprocess.PIPE, text=True)


def read_output(process):
    output, _ = process.communicate(timeout=300)
    assert process.returncode == 0
    return output.strip()


def run_kernel(argument="1", setup_code=""):
    return read_output(start_kernel(argument, setup_code))


def test_installed_numba_has_private_interfaces():
    assert numba_compat._HAS_PRIVATE_INTERFACES


def test_truncated_entry_is_recompiled_and_replaced(package_cache):
    assert run_kernel() == "2 0"
    [entry] = package_cache.iterdir()
    os.truncate(entry, entry.stat().st_size // 2)
    assert [run_kernel(), run_kernel()] == ["2 0", "2 1"]


@pytest.mark.usefixtures("package_cache")
def test_concurrent_first_runs_cache_every_signature():
    processes = [start_kernel(argument) for argument in ("1", "0.5", "1")]
    assert [read_output(process).split()[0] for process in processes] == ["2", "1.5", "2"]
    assert [run_kernel("1"), run_kernel("0.5")] == ["2 1", "1.5 1"]


@pytest.mark.usefixtures("package_cache")
def test_read_only_installation_uses_warm_cache(tmp_path, monkeypatch):
    assert run_kernel() == "2 0"
    assert run_kernel(setup_code=READ_ONLY_SETUP) == "2 1"
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "configured"))
    assert run_kernel(setup_code=READ_ONLY_SETUP) == "2 1"


@pytest.mark.usefixtures("package_cache")
def test_kernel_runs_without_writable_cache(capfd):
    assert run_kernel(setup_code=READ_ONLY_SETUP) == "2 0"
    assert "Set NUMBA_CACHE_DIR" in capfd.readouterr().err


def test_edit_to_other_kernel_module_invalidates_cache(package_cache):
    assert run_kernel() == "2 0"
    (package_cache.parent / "memory_layout.py").write_text("")
    assert run_kernel() == "2 0"


def test_missing_private_interface_falls_back_to_public_cache(package_cache):
    setup_code = "import sys, numba; sys.modules['numba.misc.appdirs'] = None"
    assert [run_kernel(setup_code=setup_code) for _ in range(2)] == ["2 0", "2 1"]
    assert not list(package_cache.glob("*.kernel"))


def test_count_trailing_zeros_matches_bit_index():
    count_zeros = njit(lambda value: count_trailing_zeros(value))
    values = [np.int64(-1) << index for index in range(64)]
    assert [count_zeros(value) for value in values] == list(range(64))
