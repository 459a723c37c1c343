"""Shared by the benchmarks: arguments, data files and timed child processes. Linux only."""

import argparse
import json
import lzma
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from report import Report, add_json_argument

NATMAL = [sys.executable, "-m", "natmal"]
ENGLISH_CORPUS, KOREAN_CORPUS = "enwiki-17m.txt.xz", "kowiki-5m.txt.xz"
QUALITY_HEADER = ["Analogies", "WS-353", "SimLex"]
MEMORY_SAMPLE_INTERVAL_SECONDS = 0.02

type Command = Sequence[object]


@dataclass
class Run:
    """Measurements of one process."""

    seconds: float
    peak_mb: float
    peak_anonymous_mb: float  # excludes file-backed memory
    output: str

    @property
    def result(self) -> Any:
        """The return value of the function of `create_function_command`."""
        return json.loads(self.output.splitlines()[-1])


def create_parser(description: str, uses_data: bool = True) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    if uses_data:
        default = os.environ.get("NATMAL_DATA")
        parser.add_argument(
            "--data", type=Path, default=default, required=not default, help="the data directory"
        )
        parser.add_argument("--repeats", type=int, default=3)
    add_json_argument(parser)
    return parser


def add_parts_argument(parser: argparse.ArgumentParser, parts: Iterable[str]) -> None:
    parser.add_argument("--parts", nargs="+", choices=list(parts), default=list(parts))


def create_function_command(function: Callable[..., object], *args: Any, **kwargs: Any) -> Command:
    """Return the command that calls a module-level function. Paths reach it as strings."""
    module_name = Path(function.__code__.co_filename).stem  # `__module__` can be "__main__"
    arguments = json.dumps([args, kwargs], default=os.fspath)
    script = Path(__file__).with_name("child.py")
    return [sys.executable, script, module_name, function.__name__, arguments]


def create_training_command(corpus: Path, output: Path, method: str, *flags: object) -> Command:
    """Return `natmal train` on two threads. `flags` can start with more corpus paths."""
    return [*NATMAL, "train", "-o", output, "--method", method, "--threads", 2, corpus, *flags]


def read_memory_mb(process: int | str = "self") -> dict[str, float]:
    """Return the memory fields of /proc/PID/status. A zombie process has none."""
    fields = re.findall(r"(\w+):\s+(\d+) kB", Path(f"/proc/{process}/status").read_text())
    return {name: int(kilobytes) * 1024 / 1e6 for name, kilobytes in fields}


def measure_call(action: Callable[[], Any]) -> tuple[dict[str, float], Any]:
    """Return the seconds and the added peak memory of a call in this process, and its result."""
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak resident set size
    initial_mb, start_time = read_memory_mb()["VmRSS"], time.perf_counter()
    result = action()
    seconds = time.perf_counter() - start_time
    return {"seconds": seconds, "added_mb": read_memory_mb()["VmHWM"] - initial_mb}, result


def run_process(command: Command) -> Run:
    """Run `command` until it exits, and raise SystemExit with its error output if it fails."""
    peaks = {"VmHWM": 0.0, "RssAnon": 0.0}
    has_exited = threading.Event()

    def sample_memory(process_id: int) -> None:
        # Sampled because the peak that wait4 reports starts from the size of the parent process.
        while not has_exited.wait(MEMORY_SAMPLE_INTERVAL_SECONDS):
            sample = read_memory_mb(process_id)
            peaks.update({name: max(peak, sample.get(name, 0)) for name, peak in peaks.items()})

    with tempfile.TemporaryFile("w+") as stdout, tempfile.TemporaryFile("w+") as stderr:
        start_time = time.perf_counter()
        process = subprocess.Popen(list(map(str, command)), stdout=stdout, stderr=stderr)
        sampler = threading.Thread(target=sample_memory, args=[process.pid])
        sampler.start()
        os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
        seconds = time.perf_counter() - start_time
        has_exited.set()
        sampler.join()
        stdout.seek(0)
        stderr.seek(0)
        if process.wait():
            raise SystemExit(f"{process.args} failed:\n{stderr.read()}")
        return Run(seconds, peaks["VmHWM"], peaks["RssAnon"], stdout.read())


class Benchmark(Report):
    """One run of a script: its arguments, its temporary directory and its results."""

    def __init__(self, args: argparse.Namespace, directory: Path) -> None:
        super().__init__(args.json)
        self.args = args
        self.directory = directory

    def decompress_data(self, name: str) -> Path:
        """Return a decompressed copy of the .xz file `name` of the data directory."""
        if not (path := self.directory / name.removesuffix(".xz")).exists():
            with lzma.open(self.args.data / name) as source, path.open("wb") as target:
                shutil.copyfileobj(source, target)
        return path

    def measure_process(self, command: Command) -> Run:
        """Run `command` and record it in the results. Untimed steps use `run_process`."""
        run = run_process(command)
        self.add_run(command=list(map(str, command)), **vars(run))
        return run

    def alternate_commands[Name](
        self, commands: Mapping[Name, Command], repeat_count: int | None = None
    ) -> dict[Name, list[Run]]:
        """Interleave the runs, so that changes in the machine's load affect all commands alike."""
        runs: dict[Name, list[Run]] = {name: [] for name in commands}
        for _ in range(repeat_count or self.args.repeats):
            for name, command in commands.items():
                runs[name].append(self.measure_process(command))
        return runs

    def repeat_command(self, command: Command, repeat_count: int | None = None) -> list[Run]:
        return [self.measure_process(command) for _ in range(repeat_count or self.args.repeats)]


@contextmanager
def start_benchmark(parser: argparse.ArgumentParser) -> Iterator[Benchmark]:
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        yield Benchmark(args, Path(directory))


def write_first_lines(path: Path, line_count: int = 100) -> Path:
    """Copy the first lines of `path` to a new file in the same directory, and return its path."""
    output = path.with_stem(f"{line_count:,} lines of {path.stem}")
    with path.open("rb") as file:
        output.write_bytes(b"".join(islice(file, line_count)))
    return output


def compute_median_seconds(runs: Iterable[Run]) -> float:
    return statistics.median(run.seconds for run in runs)


def format_run_times(runs: Sequence[Run]) -> str:
    run_times = ", ".join(f"{run.seconds:.1f}" for run in runs)
    return f"{compute_median_seconds(runs):.1f} ({run_times})"


def evaluate_vectors(path: Path, *evaluation_sets: Path) -> list[dict[str, Any]]:
    return json.loads(run_process([*NATMAL, "eval", path, *evaluation_sets, "--json"]).output)


def compute_quality(path: Path) -> list[float]:
    """Return the scores of a vector file in the order of QUALITY_HEADER."""
    return [result["score"] for result in evaluate_vectors(path)]


def format_quality(scores: Iterable[float]) -> list[str]:
    analogy_accuracy, *correlations = scores
    return [f"{analogy_accuracy:.1%}", *(f"{correlation:.3f}" for correlation in correlations)]
