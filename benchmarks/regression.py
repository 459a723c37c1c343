"""Compare the speed and the seeded results of two natmal source trees, on synthetic data.

The exit status is 1 if a hash differs from the baseline's. Time ratios depend on the machine's
load, so they do not affect it. Without --baseline, only one tree is measured.
"""

import argparse
import gc
import multiprocessing
import os
import sys
import tempfile
import time
import warnings
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, contextmanager
from fnmatch import fnmatch
from pathlib import Path

from regression_inputs import write_inputs
from report import Report, add_json_argument

MAX_TIME_RATIO = 1.05
PARTS = ["times", "hashes"]

type Trees = dict[str, Path]  # source directories by name: "baseline" (optional) and "current"


# The next four functions run in worker processes. They import regression_jobs, and thereby natmal,
# only after `initialize_worker` has selected the source tree.


def initialize_worker(source_directory: Path, working_directory: Path) -> None:
    sys.path.insert(0, str(source_directory))
    os.environ["PYTHONPATH"] = str(source_directory)  # for the jobs that start a command
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package has its bytecode
    os.environ["PYTHONWARNINGS"] = "ignore"
    warnings.simplefilter("ignore")  # natmal warns that the inputs are small
    working_directory.mkdir(exist_ok=True)
    os.chdir(working_directory)


def list_jobs() -> dict[str, list[str]]:
    from regression_jobs import SEEDED_JOBS, TIMED_JOBS

    return {"times": list(TIMED_JOBS), "hashes": list(SEEDED_JOBS)}


def time_job(name: str) -> float:
    from regression_jobs import TIMED_JOBS

    action = TIMED_JOBS[name]()
    gc.collect()
    start_time = time.perf_counter()
    action()
    return time.perf_counter() - start_time


def hash_job(name: str) -> str:
    from regression_jobs import SEEDED_JOBS

    return SEEDED_JOBS[name]()


@contextmanager
def start_workers(trees: Trees, directory: Path) -> Iterator[dict[str, ProcessPoolExecutor]]:
    """Start one new interpreter for each tree."""
    context = multiprocessing.get_context("spawn")
    with ExitStack() as stack:
        yield {
            tree: stack.enter_context(
                ProcessPoolExecutor(1, context, initialize_worker, (source, directory / tree))
            )
            for tree, source in trees.items()
        }


def compare_times(
    job: str, trees: Trees, directory: Path, repeat_count: int, report: Report
) -> list[str]:
    """Time `job` in new workers, so that it does not depend on the jobs before it."""
    times: dict[str, list[float]] = {tree: [] for tree in trees}
    with start_workers(trees, directory) as workers:
        # An untimed run imports modules and compiles kernels.
        for future in [worker.submit(time_job, job) for worker in workers.values()]:
            future.result()
        for repeat_index in range(repeat_count):
            # Alternate the order too, so that neither tree always runs first.
            for tree in sorted(trees, reverse=repeat_index % 2 == 1):
                times[tree].append(workers[tree].submit(time_job, job).result())
                report.add_run(job=job, tree=tree, seconds=times[tree][-1])
    row = [job, *(f"{1000 * min(seconds):.1f}" for seconds in times.values())]
    if "baseline" in trees:
        ratio = min(times["current"]) / min(times["baseline"])
        pairs = zip(times["current"], times["baseline"], strict=True)
        pair_ratios = [current / baseline for current, baseline in pairs]
        row.append(f"{ratio:.2f}{' SLOWER' if ratio > MAX_TIME_RATIO else ''}")
        row.append(f"{min(pair_ratios):.2f} to {max(pair_ratios):.2f}")
    return row


def compare_hashes(jobs: list[str], trees: Trees, directory: Path, report: Report) -> bool:
    """Print the hashes of `jobs`, and return whether all trees agree."""
    with start_workers(trees, directory) as workers:
        hash_columns = [worker.map(hash_job, jobs) for worker in workers.values()]
        hashes = dict(zip(jobs, zip(*hash_columns, strict=True), strict=True))
    header, rows = ["Job", *map(str.capitalize, trees)], []
    for job, digests in hashes.items():
        for tree, digest in zip(trees, digests, strict=True):
            report.add_run(job=job, tree=tree, hash=digest)
        rows.append([job, *digests])
        if "baseline" in trees:
            rows[-1].append("same" if len(set(digests)) == 1 else "DIFFERENT")
    if "baseline" in trees:
        header.append("Result")
    report.print_table("Hashes of seeded runs", header, rows)
    return all(len(set(digests)) == 1 for digests in hashes.values())


def parse_source_directory(argument: str) -> Path:
    directory = Path(argument).resolve()
    if not (directory / "natmal" / "__init__.py").is_file():
        raise argparse.ArgumentTypeError(
            f"{directory} does not contain the natmal package. Pass a checkout's src directory."
        )
    return directory


def create_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=__doc__)
    source_options = {"type": parse_source_directory, "metavar": "SRC_DIRECTORY"}
    parser.add_argument("--baseline", **source_options, help="the tree to compare with")
    parser.add_argument(
        "--current",
        **source_options,
        default=str(Path(__file__).resolve().parents[1] / "src"),
        help="the tree to measure (default: this checkout's)",
    )
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument(
        "--jobs", nargs="+", default=["*"], metavar="PATTERN", help="names or globs, as 'read-*'"
    )
    parser.add_argument("--repeats", type=int, default=5, help="timed runs per job and tree")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the timed input sizes")
    add_json_argument(parser)
    return parser


def main() -> int:
    parser = create_parser()
    args = parser.parse_args()
    if args.repeats < 1:
        parser.error(f"--repeats must be at least 1, got {args.repeats}")
    trees = ({"baseline": args.baseline} if args.baseline else {}) | {"current": args.current}
    with tempfile.TemporaryDirectory() as directory_name:
        directory = Path(directory_name)
        with start_workers(trees, directory) as workers:
            jobs_by_part = workers["current"].submit(list_jobs).result()
        available_jobs = sorted({job for part in args.parts for job in jobs_by_part[part]})
        selected_jobs = set()
        for pattern in args.jobs:
            if not (matches := [job for job in available_jobs if fnmatch(job, pattern)]):
                parser.error(f"--jobs {pattern!r} matches none of: {', '.join(available_jobs)}")
            selected_jobs.update(matches)
        timed_jobs, seeded_jobs = (
            [job for job in jobs_by_part[part] if part in args.parts and job in selected_jobs]
            for part in PARTS
        )

        report = Report(args.json)
        write_inputs(directory, args.scale)
        os.sync()  # Otherwise the first jobs compete with the writeback of the inputs.
        if timed_jobs:
            header = ["Job", *(f"{tree.capitalize()}, ms" for tree in trees)]
            if args.baseline:
                header += ["Current / baseline", "Range over pairs of runs"]
            rows = (
                compare_times(job, trees, directory, args.repeats, report) for job in timed_jobs
            )
            report.print_table(f"Minimum time of {args.repeats} runs", header, rows)
        return int(bool(seeded_jobs) and not compare_hashes(seeded_jobs, trees, directory, report))


if __name__ == "__main__":
    sys.exit(main())
