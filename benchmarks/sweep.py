"""Every command and public function on small, medium and large inputs, compared with a peer.

It prints one table, worst ratio first. With `--keep DIRECTORY`, inputs and times are stored there,
so that parts can be run separately, and `--parts` without a name prints the combined table.
"""

import json
import re
import sys
import time
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from harness import (
    NATMAL,
    Benchmark,
    Command,
    create_function_command,
    create_parser,
    start_benchmark,
)
from report import round_significant
from sweep_inputs import SCALES, File, InputSet
from sweep_jobs import PARTS, TOOL_NAMES, Job, Task
from sweep_worker import import_tool, time_tasks

# A job is repeated, alternating with its peer, only if every tool takes less time than this.
MAX_REPEATED_SECONDS = 2

type JobTimes = dict[str, dict[str, float]]  # seconds by interface and size
type Trial = tuple[Task, str]  # a task and a size
type TrialTimes = dict[Trial, list[float]]  # the minimum seconds of the setup and of the call


class Sweep:
    def __init__(self, benchmark: Benchmark, directory: Path) -> None:
        self._benchmark, self._repeat_count = benchmark, benchmark.args.repeats
        self._sizes = [size for size in SCALES if size in benchmark.args.sizes]
        self._inputs = {size: InputSet(benchmark.args.data, directory, size) for size in SCALES}
        self._get_import_seconds = cache(self._time_import)

    def time_jobs(self, jobs: list[Job]) -> dict[str, JobTimes]:
        comparisons = [
            [(task, size) for task in (job.task, job.peer) if size in self._get_sizes(task)]
            for job in jobs
            for size in self._sizes
        ]
        best_times: TrialTimes = {}
        for _ in range(self._repeat_count):
            pending_trials = [trial for comparison in comparisons for trial in comparison]
            for module in TOOL_NAMES:
                trials = [
                    trial for trial in pending_trials if trial[0].function.__module__ == module
                ]
                for trial, times in self._time_trials(module, trials).items():
                    previous_times = best_times.get(trial, times)
                    best_times[trial] = list(map(min, times, previous_times, strict=True))
            comparisons = [
                comparison
                for comparison in comparisons
                if all(sum(best_times[trial]) < MAX_REPEATED_SECONDS for trial in comparison)
            ]
        return {job.name: self._complete_times(job, best_times) for job in jobs}

    def _complete_times(self, job: Job, best_times: TrialTimes) -> JobTimes:
        """Add the whole-process times of the command and of the peer's script to the calls'."""
        times: JobTimes = {"call": {}, "command": {}, "peer call": {}, "peer script": {}}
        for size in self._get_sizes(job.task):
            _, times["call"][size] = best_times[job.task, size]
        for size in self._get_sizes(job.peer):
            setup_seconds, call_seconds = best_times[job.peer, size]
            times["peer call"][size] = call_seconds
            times["peer script"][size] = (
                self._get_import_seconds(job.peer.function.__module__)
                + (setup_seconds if job.peer.script_includes_setup else 0)
                + call_seconds
            )
        for size in self._sizes if job.command else ():
            command = [*NATMAL, *self._resolve_paths(job.command, size)]
            times["command"][size] = self._time_process(command)
        return times

    def _time_trials(self, module: str, trials: list[Trial]) -> TrialTimes:
        """Time the trials in one process, after a warm-up run of each task on the small input."""
        if not trials:
            return {}
        warmup_trials = list(dict.fromkeys((task, "small") for task, _ in trials))
        tasks = [
            (task.function.__name__, self._resolve_paths(task.args, size), task.kwargs)
            for task, size in warmup_trials + trials
        ]
        command = create_function_command(time_tasks, module, tasks, self._repeat_count)
        results = self._benchmark.measure_process(command).result
        return dict(zip(trials, results[len(warmup_trials) :], strict=True))

    def _time_import(self, module: str) -> float:
        return self._time_process(create_function_command(import_tool, module))

    def _time_process(self, command: Command) -> float:
        times: list[float] = []
        while len(times) < self._repeat_count and min(times, default=0) < MAX_REPEATED_SECONDS:
            times.append(self._benchmark.measure_process(command).seconds)
        return min(times)

    def _resolve_paths(self, arguments: Sequence[object], size: str) -> list[object]:
        return [
            self._inputs[size].get_path(argument) if isinstance(argument, File) else argument
            for argument in arguments
        ]

    def _get_sizes(self, task: Task | None) -> list[str]:
        return [size for size in self._sizes if task and not (task.is_slow and size == "large")]


def create_rows(times_by_job: dict[str, JobTimes]) -> list[list[str]]:
    """Return one row per job, sorted by its minimum speedup over both interfaces and all sizes."""
    ranked_rows = []
    for job in (job for jobs in PARTS.values() for job in jobs if job.name in times_by_job):
        row = [job.name, TOOL_NAMES[job.peer.function.__module__] if job.peer else ""]
        min_speedup = float("inf")
        for interfaces in (("call", "peer call"), ("command", "peer script")):
            times, peer_times = (times_by_job[job.name][interface] for interface in interfaces)
            speedups = [peer_times[size] / times[size] for size in times if size in peer_times]
            min_speedup = min([min_speedup, *speedups])
            for values in ([1000 * seconds for seconds in times.values()], speedups):
                row.append(" / ".join(round_significant(value, 2) for value in values))
        ranked_rows.append((min_speedup, row))
    return [row for _, row in sorted(ranked_rows, key=lambda ranked_row: ranked_row[0])]


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("--parts", nargs="*", choices=PARTS, default=list(PARTS))
    parser.add_argument("--only", default="", help="a regular expression for the job names to run")
    parser.add_argument("--sizes", nargs="+", choices=SCALES, default=list(SCALES))
    parser.add_argument("--keep", type=Path, metavar="DIRECTORY", help="stores inputs and times")
    with start_benchmark(parser) as benchmark:
        args = benchmark.args
        directory = args.keep or benchmark.directory
        directory.mkdir(parents=True, exist_ok=True)
        sweep, times_path = Sweep(benchmark, directory), directory / "times.json"
        times_by_job = json.loads(times_path.read_text()) if times_path.exists() else {}
        for part in args.parts:
            start_time = time.perf_counter()
            jobs = [job for job in PARTS[part] if re.search(args.only, job.name)]
            times_by_job |= sweep.time_jobs(jobs)
            times_path.write_text(json.dumps(times_by_job))
            print(f"{part}: {time.perf_counter() - start_time:.0f} s", file=sys.stderr)
        title = " / ".join(size for size in SCALES if size in args.sizes).capitalize()
        header = ["Job", "Peer", "Python, ms", "Speedup", "Command, ms", "Speedup"]
        benchmark.print_table(title, header, create_rows(times_by_job))


if __name__ == "__main__":
    main()
