"""natmal's word2vec compared with gensim's as whole processes: time, memory and quality."""

import statistics
import sys
import tempfile
from pathlib import Path

from harness import (
    ENGLISH_CORPUS,
    QUALITY_HEADER,
    add_parts_argument,
    compute_median_seconds,
    compute_quality,
    create_function_command,
    create_parser,
    create_training_command,
    format_quality,
    format_run_times,
    run_process,
    start_benchmark,
    write_first_lines,
)

GENSIM_KEYWORDS = {"dim": "vector_size", "lr": "alpha"}
GENSIM_DEFAULTS = {"dim": 100, "window": 5, "negative": 5, "sample": 1e-3, "lr": 0.025, "epochs": 5}
VARIANTS = [{}, {"dim": 50}, {"dim": 300}, {"negative": 10}, {"negative": 15}, {"window": 10}]
METHODS = ["skipgram", "cbow"]


def train_with_gensim(corpus, output, **parameters):
    from gensim.models import Word2Vec

    model = Word2Vec(corpus_file=corpus, workers=2, **parameters)
    model.wv.save_word2vec_format(output, binary=True)


def create_natmal_command(corpus, output, method, parameters):
    flags = [argument for name, value in parameters.items() for argument in (f"--{name}", value)]
    return create_training_command(corpus, output, method, *flags)


def create_gensim_command(corpus, output, method, parameters):
    keywords = {GENSIM_KEYWORDS.get(name, name): value for name, value in parameters.items()}
    if keywords.pop("loss", None) == "hierarchical":
        keywords |= {"hs": 1, "negative": 0}
    keywords["sg"] = int(method == "skipgram")
    return create_function_command(train_with_gensim, corpus, output, **keywords)


def create_commands(*arguments):
    return {
        "gensim": create_gensim_command(*arguments),
        "natmal": create_natmal_command(*arguments),
    }


def compare_commands(benchmark, title, commands, output):
    """Time and evaluate commands that each write `output`. Ratios are relative to the first."""
    runs = {tool: [] for tool in commands}
    scores = {tool: [] for tool in commands}
    for _ in range(benchmark.args.repeats):
        for tool, command in commands.items():
            runs[tool].append(benchmark.measure_process(command))
            scores[tool].append(compute_quality(output))
    peer_seconds = compute_median_seconds(next(iter(runs.values())))
    rows = [
        [
            tool,
            format_run_times(tool_runs),
            f"{peer_seconds / compute_median_seconds(tool_runs):.1f}x",
            f"{statistics.median(run.peak_mb for run in tool_runs):.0f}",
            *format_quality(map(statistics.median, zip(*scores[tool], strict=True))),
        ]
        for tool, tool_runs in runs.items()
    ]
    header = ["Tool", "Seconds (each run)", "Ratio", "Peak MB", *QUALITY_HEADER]
    benchmark.print_table(title, header, rows)


def compare_defaults(benchmark, corpus, output):
    for method in benchmark.args.methods:
        commands = create_commands(corpus, output, method, GENSIM_DEFAULTS)
        commands["natmal, its own defaults"] = create_natmal_command(corpus, output, method, {})
        if script := benchmark.args.also:
            flags = ["--cbow"] if method == "cbow" else []
            commands[script.name] = [sys.executable, script, corpus, output, *flags]
            run_process(commands[script.name])  # The script can compile kernels too.
        compare_commands(benchmark, f"{method} at gensim's default parameters", commands, output)


def compare_variants(benchmark, corpus, output):
    for method in benchmark.args.methods:
        rows = []
        for variant in VARIANTS:
            parameters = GENSIM_DEFAULTS | {"epochs": 1} | variant
            times, accuracies = [], []
            for command in create_commands(corpus, output, method, parameters).values():
                times.append(benchmark.measure_process(command).seconds)
                accuracies.append(f"{compute_quality(output)[0]:.1%}")
            change = ", ".join(f"{name} {value}" for name, value in variant.items()) or "none"
            ratio = f"{times[0] / times[1]:.1f}x"
            rows.append([change, *map("{:.1f}".format, times), ratio, " / ".join(accuracies)])
        header = ["Change", "gensim s", "natmal s", "Ratio", "Analogies, gensim / natmal"]
        title = f"{method} with other parameters, one epoch, one run each"
        benchmark.print_table(title, header, rows)


def compare_hierarchical_softmax(benchmark, corpus, output):
    parameters = {**GENSIM_DEFAULTS, "epochs": 2, "loss": "hierarchical"}
    del parameters["negative"]
    for method in benchmark.args.methods:
        run_process(create_natmal_command(write_first_lines(corpus), output, method, parameters))
        commands = create_commands(corpus, output, method, parameters)
        title = f"{method} with the hierarchical loss, 2 epochs"
        compare_commands(benchmark, title, commands, output)


def measure_scaling(benchmark, corpus, output):
    rows = []
    for copy_count in (1, 10):
        flags = [*[corpus] * (copy_count - 1), "--epochs", 1, "--min-count", 5 * copy_count]
        run = benchmark.measure_process(create_training_command(corpus, output, "cbow", *flags))
        rows.append([copy_count, f"{run.seconds:.1f}", f"{run.peak_anonymous_mb:.0f}"])
    title = "One CBOW epoch on copies of the corpus, with the same vocabulary"
    benchmark.print_table(title, ["Copies", "Seconds", "Peak anonymous MB"], rows)


def measure_startup(benchmark, corpus, output):
    commands = create_commands(write_first_lines(corpus), output, "skipgram", {})
    rows = [
        [tool, f"{compute_median_seconds(runs):.2f}"]
        for tool, runs in benchmark.alternate_commands(commands, 7).items()
    ]
    with tempfile.TemporaryDirectory() as cache_directory:
        command = ["env", f"NUMBA_CACHE_DIR={cache_directory}", *commands["natmal"]]
        first_run = benchmark.measure_process(command)
    rows.append(["natmal's first run, which compiles", f"{first_run.seconds:.2f}"])
    benchmark.print_table("A file of 100 lines, default parameters", ["Tool", "Seconds"], rows)


PARTS = {
    "main": compare_defaults,
    "variants": compare_variants,
    "hierarchical": compare_hierarchical_softmax,
    "growth": measure_scaling,
    "start": measure_startup,
}


def main():
    parser = create_parser(__doc__)
    add_parts_argument(parser, PARTS)
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=METHODS)
    parser.add_argument("--also", type=Path, help="also time `SCRIPT CORPUS OUTPUT.bin [--cbow]`")
    with start_benchmark(parser) as benchmark:
        corpus = benchmark.decompress_data(ENGLISH_CORPUS)
        output = benchmark.directory / "vectors.bin"
        run_process(
            create_natmal_command(corpus, output, "cbow", {"epochs": 1})
        )  # compiles kernels
        for part in benchmark.args.parts:
            PARTS[part](benchmark, corpus, output)


if __name__ == "__main__":
    main()
