"""Training on a local Ray cluster compared with two threads: speed, traffic and quality."""

import io
import json
import logging
import math
import re
import statistics
import time
from contextlib import redirect_stdout
from typing import NamedTuple

import numpy as np
from harness import (
    ENGLISH_CORPUS,
    QUALITY_HEADER,
    compute_median_seconds,
    compute_quality,
    create_function_command,
    create_parser,
    format_quality,
    start_benchmark,
)

from natmal.cli.main import main as run_natmal
from natmal.embeddings.training.scheduler import TrainingScheduler

# The Ray driver's debug message. It reports cumulative totals.
TRAFFIC_PATTERN = (
    r"In (\d+) rounds so far, a worker has sent (\d+) bytes of changes and received (\d+)"
)

# Assumptions of the projection.
TOKEN_COUNT, VOCABULARY_SIZE, DIM, EPOCH_COUNT, SAMPLE = 10**10, 2 * 10**6, 100, 5, 3e-4
CORES_PER_MACHINE = 16
LINK_BYTES_PER_SECOND = 10e9 / 8  # in each direction
BYTES_PER_ROW = 2 * DIM + 1


class TrainingStats(NamedTuple):
    token_count: int  # summed over epochs
    seconds: float
    round_count: int = 0
    sent_bytes: int = 0
    received_bytes: int = 0


def run_instrumented_training(*arguments):
    """Run `natmal train` in this child process, and return the TrainingStats of its epochs."""
    logger, log, stdout = logging.getLogger("natmal"), io.StringIO(), io.StringIO()
    run_epochs, durations = TrainingScheduler.run, []

    def run_timed_epochs(*args, **kwargs):
        logger.setLevel(logging.DEBUG)
        logger.addHandler(logging.StreamHandler(log))
        start_time = time.perf_counter()
        result = run_epochs(*args, **kwargs)
        durations.append(time.perf_counter() - start_time)
        return result

    TrainingScheduler.run = run_timed_epochs
    with redirect_stdout(stdout):
        if status := run_natmal(["train", *map(str, arguments), "--json"]):
            raise SystemExit(status)
    summary = json.loads(stdout.getvalue().splitlines()[-1])
    traffic = re.findall(TRAFFIC_PATTERN, log.getvalue())[-1] if "--ray" in arguments else ()
    return TrainingStats(
        summary["tokens"] * len(summary["loss"]), sum(durations), *map(int, traffic)
    )


def compare_worker_counts(benchmark, corpus, method):
    """Print a table, and return the TrainingStats of each worker count."""
    outputs = {count: corpus.with_name(f"{count}.safetensors") for count in benchmark.args.workers}
    commands = {}
    for worker_count, output in outputs.items():
        ray_flags = ["--ray", "local", "--workers", worker_count, "--threads", 1]
        flags = [
            "-o",
            output,
            "--method",
            method,
            *(ray_flags if worker_count else ["--threads", 2]),
        ]
        commands[worker_count] = create_function_command(run_instrumented_training, corpus, *flags)
    stats_by_worker_count, rows = {}, []
    for worker_count, runs in benchmark.alternate_commands(commands).items():
        run_stats = [TrainingStats(*run.result) for run in runs]
        stats = run_stats[-1]._replace(seconds=statistics.median(run.seconds for run in run_stats))
        stats_by_worker_count[worker_count] = stats
        timings = (
            compute_median_seconds(runs),
            stats.seconds,
            stats.token_count / stats.seconds / 1e6,
        )
        traffic = [
            f"{byte_count / stats.round_count / 1e6:.2f}" if worker_count else ""
            for byte_count in (stats.sent_bytes, stats.received_bytes)
        ]
        rows.append(
            [
                worker_count or "none: 2 threads",
                *map("{:.1f}".format, timings),
                stats.round_count or "",
                *traffic,
                *format_quality(compute_quality(outputs[worker_count])),
            ]
        )
    header = ["Workers", "Total s", "Training s", "M words/s", "Rounds", "MB sent", "MB received"]
    title = f"{method}, one thread per worker, MB per round"
    benchmark.print_table(title, [*header, *QUALITY_HEADER], rows)
    return stats_by_worker_count


def project_cluster_times(benchmark, threaded, distributed):
    """Extrapolate from skip-gram on 2 threads and on 8 workers, with natmal's sync schedule."""
    from natmal.embeddings.training.backends.ray.sync_schedule import SyncSchedule
    from natmal.embeddings.training.trainer import CHUNK_TOKEN_COUNT, Job
    from natmal.embeddings.word2vec import compute_keep_probabilities

    tokens_per_core_second = threaded.token_count / threaded.seconds / 2
    # The overhead of 2 workers is within the noise, so 8 are used. They share the same two cores.
    overhead_core_seconds = 2 * (distributed.seconds - threaded.seconds)
    total_bytes = 8 * (distributed.sent_bytes + distributed.received_bytes)
    overhead_per_byte = overhead_core_seconds / total_bytes
    counts = 1 / np.arange(1, VOCABULARY_SIZE + 1)
    counts *= TOKEN_COUNT / counts.sum()
    input_updates = counts * compute_keep_probabilities(counts, SAMPLE)
    output_updates = input_updates + input_updates.sum() * counts**0.75 / (counts**0.75).sum()
    update_counts = [input_updates, output_updates]
    chunk_count, rows = math.ceil(TOKEN_COUNT / CHUNK_TOKEN_COUNT), []
    for machine_count in (8, 32):
        schedule = SyncSchedule(
            update_counts, chunk_count, EPOCH_COUNT, machine_count, CORES_PER_MACHINE
        )
        job = Job(np.arange(schedule.chunks_per_job), 0, (1.0, 1.0))
        job_count = EPOCH_COUNT * math.ceil(chunk_count / schedule.chunks_per_job)
        rounds = [
            sync_round
            for job_index in range(job_count)
            for sync_round in schedule.create_rounds(job, is_first=job_index == 0)
        ]
        round_bytes = np.array(list(map(schedule.count_synchronized_rows, rounds))) * BYTES_PER_ROW
        partition_bytes = round_bytes / [
            schedule.count_partitions(sync_round, DIM) for sync_round in rounds
        ]
        times = [
            TOKEN_COUNT * EPOCH_COUNT / tokens_per_core_second / machine_count / CORES_PER_MACHINE,
            2 * round_bytes.sum() * overhead_per_byte,
            # A merging worker receives a partition from each worker, and then sends one to each.
            2 * machine_count * partition_bytes.sum() / LINK_BYTES_PER_SECOND,
        ]
        time_cells = map("{:.0f}".format, [*times, sum(times)])
        rows.append([machine_count, len(rounds), f"{round_bytes.mean() / 1e6:.0f}", *time_cells])
    title = (
        f"A projection for {TOKEN_COUNT:,} tokens, from {tokens_per_core_second / 1e6:.1f}M words/s"
        f" per core and {overhead_per_byte * 1e9:.1f} s of overhead per GB"
    )
    header = [
        "Machines",
        "Rounds",
        "MB per round",
        "Kernel s",
        "Overhead s",
        "Network s",
        "Total s",
    ]
    benchmark.print_table(title, header, rows)


def main():
    parser = create_parser(__doc__)
    parser.add_argument("--methods", nargs="+", default=["skipgram", "cbow", "fasttext"])
    parser.add_argument("--workers", nargs="+", type=int, default=[0, 2, 8], help="0 is no Ray")
    with start_benchmark(parser) as benchmark:
        corpus = benchmark.decompress_data(ENGLISH_CORPUS)
        for method in benchmark.args.methods:
            stats = compare_worker_counts(benchmark, corpus, method)
            if method == "skipgram" and {0, 8} <= stats.keys():
                project_cluster_times(benchmark, stats[0], stats[8])


if __name__ == "__main__":
    main()
