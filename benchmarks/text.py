"""Reading text, compared with gensim and Kiwi: files or token lists to ids, phrases, many files.

Each job runs in a new process and is timed after its imports. natmal's time includes Numba's
start-up and the loading of its cached kernels.
"""

import os
import statistics
from functools import partial
from pathlib import Path

from harness import (
    ENGLISH_CORPUS,
    KOREAN_CORPUS,
    create_function_command,
    create_parser,
    measure_call,
    run_process,
    start_benchmark,
    write_first_lines,
)

KIWI_LINE_COUNT = 15_000
COMPARISON_HEADER = ["Job; peer", "Text", "natmal", "Peer", "Ratio"]


def read_token_lists(path):
    with Path(path).open(encoding="utf-8") as lines:
        return [line.split() for line in lines]


def time_natmal_reading(path, pretokenized=False, **parameters):
    from natmal.text.config import CorpusParameters
    from natmal.text.corpus import Corpus

    if parameters.get("tokenizer") == "kiwi":
        import kiwipiepy  # noqa: F401 (its import is untimed for the peer too)

    source = read_token_lists(path) if pretokenized else path
    return measure_call(lambda: Corpus.read(source, CorpusParameters(**parameters)))[0]


def time_gensim_file_reading(path):
    from gensim.models import Word2Vec
    from gensim.utils import simple_preprocess

    with Path(path).open(encoding="utf-8") as lines:
        return measure_call(lambda: Word2Vec().build_vocab(map(simple_preprocess, lines)))[0]


def time_gensim_list_reading(path):
    from gensim.models import Word2Vec

    token_lists = read_token_lists(path)
    return measure_call(lambda: Word2Vec().build_vocab(token_lists))[0]


def time_gensim_phrases(path):
    from gensim.models import Phrases

    def join_phrases(token_lists):
        phrases = Phrases(token_lists, threshold=0.5, scoring="npmi").freeze()
        for tokens in token_lists:
            _ = phrases[tokens]

    return measure_call(partial(join_phrases, read_token_lists(path)))[0]


def time_kiwi_tokenization(path, thread_count):
    from kiwipiepy import Kiwi

    def tokenize_file():
        lines = Path(path).read_text("utf-8").split("\n")
        for tokens in Kiwi(thread_count).tokenize(lines, compatible_jamo=True):
            _ = [token.form for token in tokens]

    return measure_call(tokenize_file)[0]


# The keywords of `time_natmal_reading`, and the peer's function.
GENSIM_JOBS = {
    "File to ids; `simple_preprocess` and `build_vocab`": ({}, time_gensim_file_reading),
    "Token lists to ids; `build_vocab`": ({"pretokenized": True}, time_gensim_list_reading),
    "One pass of phrases over token lists; `Phrases`, frozen and applied": (
        {"pretokenized": True, "phrases": True, "phrase_passes": 1},
        time_gensim_phrases,
    ),
}


def compute_median_call_seconds(runs):
    return statistics.median(run.result["seconds"] for run in runs)


def compare_job(benchmark, job, path, parameters, peer_command):
    natmal_command = create_function_command(time_natmal_reading, path, **parameters)
    runs = benchmark.alternate_commands({"natmal": natmal_command, "peer": peer_command})
    natmal_seconds, peer_seconds = map(compute_median_call_seconds, runs.values())
    ratio = peer_seconds / natmal_seconds
    return [job, path.stem, f"{natmal_seconds:.2f} s", f"{peer_seconds:.2f} s", f"{ratio:.2f}x"]


def compare_with_gensim(benchmark):
    rows = (
        compare_job(benchmark, job, path, parameters, create_function_command(peer_function, path))
        for job, (parameters, peer_function) in GENSIM_JOBS.items()
        for path in map(benchmark.decompress_data, [ENGLISH_CORPUS, KOREAN_CORPUS])
    )
    benchmark.print_table("Compared with gensim", COMPARISON_HEADER, rows)


def compare_with_kiwi(benchmark):
    from natmal.utils.resources import count_usable_cores

    path = write_first_lines(benchmark.decompress_data(KOREAN_CORPUS), KIWI_LINE_COUNT)
    peer_command = create_function_command(time_kiwi_tokenization, path, count_usable_cores())
    row = compare_job(
        benchmark, "`kiwi`; Kiwi's batches", path, {"tokenizer": "kiwi"}, peer_command
    )
    benchmark.print_table("Compared with Kiwi", COMPARISON_HEADER, [row])


def generate_scaling_inputs(corpus, directory):
    """Yield the corpus as many small files and as one line. Each input is written on demand."""
    text = corpus.read_bytes()
    for file_count in (10_000, 100_000):
        input_directory = directory / str(file_count)
        input_directory.mkdir()
        for index, line in enumerate(text.split(b"\n", file_count)[:file_count]):
            (input_directory / f"{index}.txt").write_bytes(line)
        yield f"{file_count:,} files of one line each", input_directory
    for copy_count in (1, 10):
        with (directory / "line.txt").open("wb") as file:
            file.writelines([text.replace(b"\n", b" ")] * copy_count)
        yield f"{corpus.stem} x {copy_count}, as one line", directory / "line.txt"


def measure_scaling(benchmark):
    corpus, rows = benchmark.decompress_data(ENGLISH_CORPUS), []
    for description, path in generate_scaling_inputs(corpus, benchmark.directory):
        os.sync()  # Otherwise the timing includes the writeback of the input.
        runs = benchmark.repeat_command(create_function_command(time_natmal_reading, path))
        seconds = compute_median_call_seconds(runs)
        peak_mb = max(run.peak_anonymous_mb for run in runs)
        rows.append([description, f"{seconds:.2f} s", f"{peak_mb:.0f} MB"])
    benchmark.print_table("Scaling", ["Input", "Time", "Peak anonymous memory"], rows)


PARTS = {"gensim": compare_with_gensim, "kiwi": compare_with_kiwi, "growth": measure_scaling}


def main():
    parser = create_parser(__doc__)
    parser.add_argument("--only", choices=PARTS, help="run one part")
    with start_benchmark(parser) as benchmark:
        corpus = benchmark.decompress_data(KOREAN_CORPUS)
        # This compiles the kernels.
        run_process(create_function_command(time_natmal_reading, corpus, phrases=True))
        for part in [benchmark.args.only] if benchmark.args.only else PARTS:
            PARTS[part](benchmark)


if __name__ == "__main__":
    main()
