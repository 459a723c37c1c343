"""Loading, saving and querying vectors, compared with gensim.

It first trains a model on English Wikipedia. For a larger size, its vectors are rotated into more
dimensions and followed by random rows, so that the analogies keep their difficulty.
"""

import statistics

import numpy as np
from harness import (
    ENGLISH_CORPUS,
    NATMAL,
    create_function_command,
    create_parser,
    measure_call,
    start_benchmark,
)

BATCH_QUERY_COUNT, SINGLE_QUERY_COUNT = 1000, 50


class NatmalAdapter:
    """The operations whose calls differ between the tools."""

    def __init__(self, stem):
        from natmal import Vectors

        self.vectors_class, self.stem = Vectors, stem

    def load_native(self):
        return self.vectors_class.load(f"{self.stem}.safetensors")

    def load_word2vec(self, suffix):
        return self.vectors_class.load(f"{self.stem}.{suffix}")

    def save_text(self, vectors):
        vectors.save(f"{self.stem}.output.vec")

    def count_correct_analogies(self, vectors, questions_path):
        sections = vectors.evaluate(questions_path)[0].sections
        return [round((section.score or 0) * section.answered) for section in sections]

    def find_nearest_words(self, vectors, words):
        return [neighbors[0][0] for neighbors in vectors.nearest(words)]


class GensimAdapter:
    def __init__(self, stem):
        from gensim.models import KeyedVectors

        self.vectors_class, self.stem = KeyedVectors, stem

    def load_native(self):
        return self.vectors_class.load(f"{self.stem}.kv", mmap="r")

    def load_word2vec(self, suffix):
        path = f"{self.stem}.{suffix}"
        return self.vectors_class.load_word2vec_format(path, binary=suffix == "bin")

    def save_text(self, vectors):
        vectors.save_word2vec_format(f"{self.stem}.output.vec")

    def count_correct_analogies(self, vectors, questions_path):
        sections = vectors.evaluate_word_analogies(questions_path, 30_000)[1][:-1]
        return [len(section["correct"]) for section in sections]

    def find_nearest_words(self, vectors, words):
        return query_one_by_one(vectors, words)


ADAPTERS = {"natmal": NatmalAdapter, "gensim": GensimAdapter}


def query_one_by_one(vectors, words):
    return [vectors.most_similar(word)[0][0] for word in words]


# Each `time_*` function runs in a child process, and returns the measurements and the answer of
# one call. Imports and setup are not timed.


def time_loading(tool, stem, suffix):
    adapter = ADAPTERS[tool](stem)
    return measure_call(lambda: len(adapter.load_word2vec(suffix)))


def time_operation(tool, stem, method_name, *arguments):
    adapter = ADAPTERS[tool](stem)
    vectors, method = adapter.load_native(), getattr(adapter, method_name)
    return measure_call(lambda: method(vectors, *arguments))


def time_single_queries(tool, stem, words):
    vectors = ADAPTERS[tool](stem).load_native()
    query_one_by_one(vectors, words)  # Both tools fill their caches on first use.
    return measure_call(lambda: query_one_by_one(vectors, words))


def time_first_query(tool, stem, word):
    adapter = ADAPTERS[tool](stem)
    return measure_call(lambda: query_one_by_one(adapter.load_native(), [word]))


def create_jobs(stem, words):
    """Return each job's function with its arguments, and the equivalent natmal command, if any."""
    from gensim.test.utils import datapath

    model_path, questions_path = f"{stem}.safetensors", datapath("questions-words.txt")
    return {
        "Load text": ([time_loading, "vec"], ["info", f"{stem}.vec"]),
        "Save text": ([time_operation, "save_text"], ["convert", model_path, f"{stem}.output.vec"]),
        "Load word2vec binary": ([time_loading, "bin"], ["info", f"{stem}.bin"]),
        "Google analogies": (
            [time_operation, "count_correct_analogies", questions_path],
            ["eval", model_path, questions_path],
        ),
        f"{BATCH_QUERY_COUNT:,} queries": (
            [time_operation, "find_nearest_words", words],
            ["similar", model_path, "--each", "--", *words],
        ),
        f"{SINGLE_QUERY_COUNT} single queries": (
            [time_single_queries, words[:SINGLE_QUERY_COUNT]],
            None,
        ),
        "Load and query once": ([time_first_query, "king"], ["similar", model_path, "king"]),
    }


def resize_vectors(vectors, word_count, dim):
    from natmal import Vectors

    rng = np.random.default_rng(0)
    matrix = rng.standard_normal((word_count, dim), np.float32)
    matrix *= vectors.matrix.std()
    rotation = np.linalg.qr(rng.normal(size=(dim, dim)))[0][: vectors.dim]
    matrix[: len(vectors)] = vectors.matrix[:word_count] @ rotation
    added_words = (f"word_{index}" for index in range(len(vectors), word_count))
    return Vectors([*vectors.words[:word_count], *added_words], matrix, copy=False)


def write_vector_files(vectors, stem):
    from gensim.models import KeyedVectors

    for suffix in ("safetensors", "vec", "bin"):
        vectors.save(f"{stem}.{suffix}")
    keyed_vectors = KeyedVectors(vectors.dim)
    keyed_vectors.add_vectors(list(vectors.words), vectors.matrix)
    keyed_vectors.save(f"{stem}.kv", separately=["vectors"])


def format_comparison(natmal_times, gensim_times):
    natmal_seconds, gensim_seconds = map(statistics.median, (natmal_times, gensim_times))
    ratio = gensim_seconds / natmal_seconds
    return [f"{natmal_seconds:.3g}", f"{gensim_seconds:.3g}", f"{ratio:.1f}x"]


def compare_job(benchmark, stem, call, cli_arguments):
    args, (function, *arguments) = benchmark.args, call
    commands = {
        tool: create_function_command(function, tool, stem, *arguments) for tool in ADAPTERS
    }

    def measure_with_warm_memory(command):
        # A virtual machine can take seconds to reclaim memory that it has not used recently.
        np.ones((2 * args.words, args.dim), np.float32)
        return benchmark.measure_process(command)

    natmal_runs, gensim_runs, cli_runs = [], [], []
    for _ in range(args.repeats):
        natmal_runs.append(measure_with_warm_memory(commands["natmal"]))
        if cli_arguments:
            cli_runs.append(measure_with_warm_memory([*NATMAL, *cli_arguments]))
        if sum(run.seconds for run in gensim_runs) < args.peer_time_budget:
            gensim_runs.append(measure_with_warm_memory(commands["gensim"]))
    call_times = ([run.result[0]["seconds"] for run in runs] for runs in (natmal_runs, gensim_runs))
    process_times = ([run.seconds for run in runs] for runs in (cli_runs, gensim_runs))
    natmal_call, natmal_answer = natmal_runs[0].result
    gensim_call, gensim_answer = gensim_runs[0].result
    return [
        *format_comparison(*call_times),
        *(format_comparison(*process_times) if cli_runs else ["", "", ""]),
        f"{natmal_call['added_mb']:,.0f} / {gensim_call['added_mb']:,.0f}",
        "" if natmal_answer is None else "same" if natmal_answer == gensim_answer else "DIFFERENT",
    ]


def main():
    from natmal import Word2Vec

    parser = create_parser(__doc__)
    parser.add_argument("--words", type=int, default=70_000)
    parser.add_argument("--dim", type=int, default=100)
    parser.add_argument(
        "--peer-time-budget",
        type=float,
        default=20,
        help="total seconds after which a gensim job is not repeated",
    )
    with start_benchmark(parser) as benchmark:
        args, stem = benchmark.args, benchmark.directory / "vectors"
        model = Word2Vec(seed=1).fit(args.data / ENGLISH_CORPUS)
        vectors = resize_vectors(model.vectors, args.words, args.dim)
        write_vector_files(vectors, stem)
        words = list(vectors.words[:: len(vectors) // BATCH_QUERY_COUNT][:BATCH_QUERY_COUNT])
        title = f"{args.words:,} x {args.dim}: a matrix of {vectors.matrix.nbytes / 1e6:,.0f} MB"
        header = ["Job", "natmal, s", "gensim, s", "Python", "natmal, s", "gensim, s", "Process"]
        rows = (
            [name, *compare_job(benchmark, stem, *job)]
            for name, job in create_jobs(stem, words).items()
        )
        benchmark.print_table(title, [*header, "Memory added, MB", "Answers"], rows)


if __name__ == "__main__":
    main()
