"""The cost of `--seed` on several threads, and of checkpoints: time, memory and quality."""

import shutil
import statistics

from harness import (
    ENGLISH_CORPUS,
    NATMAL,
    QUALITY_HEADER,
    compute_quality,
    create_parser,
    format_quality,
    format_run_times,
    run_process,
    start_benchmark,
    write_first_lines,
)

UNSEEDED = "2, no seed"
# Only these two variants are close enough in time to need repeated runs.
REPEATED_VARIANTS = (UNSEEDED, 2)


def compare_thread_counts(benchmark, corpus, method):
    output, checkpoint_directory = corpus.with_name("vectors.bin"), corpus.with_name("checkpoint")
    command = [*NATMAL, "train", "-o", output, "--method", method]
    warmup_corpora = [write_first_lines(corpus)] * 30
    for seed_flags in ([], ["--seed", 0]):  # compiles kernels
        run_process([*command, *warmup_corpora, "--epochs", 1, "--threads", 2, *seed_flags])

    checkpoint_flags = ["--checkpoint", checkpoint_directory, "--checkpoint-every", 1]
    variants = {
        UNSEEDED: ["--threads", 2],
        **{thread_count: ["--threads", thread_count] for thread_count in benchmark.args.replicas},
        "2, a checkpoint every second": ["--threads", 2, *checkpoint_flags],
    }
    runs = {variant: [] for variant in variants}
    scores = {variant: [] for variant in variants}
    for seed in range(benchmark.args.repeats):
        for variant, flags in variants.items():
            if seed > 0 and variant not in REPEATED_VARIANTS:
                continue
            shutil.rmtree(checkpoint_directory, ignore_errors=True)
            seed_flags = [] if variant == UNSEEDED else ["--seed", seed]
            runs[variant].append(benchmark.measure_process([*command, corpus, *flags, *seed_flags]))
            scores[variant].append(compute_quality(output))
    rows = [
        [
            variant,
            format_run_times(variant_runs),
            f"{max(run.peak_mb for run in variant_runs):.0f}",
            *format_quality(map(statistics.mean, zip(*scores[variant], strict=True))),
        ]
        for variant, variant_runs in runs.items()
    ]
    header = ["Threads", "Seconds (each run)", "Peak MB", *QUALITY_HEADER]
    benchmark.print_table(method, header, rows)


def main():
    parser = create_parser(__doc__)
    parser.add_argument("--methods", nargs="+", default=["skipgram", "cbow", "fasttext"])
    parser.add_argument("--replicas", nargs="+", type=int, default=[1, 2, 8, 16])
    with start_benchmark(parser) as benchmark:
        corpus = benchmark.decompress_data(ENGLISH_CORPUS)
        for method in benchmark.args.methods:
            compare_thread_counts(benchmark, corpus, method)


if __name__ == "__main__":
    main()
