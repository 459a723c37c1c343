"""natmal's GloVe, LSA and PPMI compared with peers as whole processes: time, memory and quality."""

import math
from pathlib import Path

from harness import (
    ENGLISH_CORPUS,
    QUALITY_HEADER,
    add_parts_argument,
    compute_quality,
    create_function_command,
    create_parser,
    create_training_command,
    format_quality,
    run_process,
    start_benchmark,
    write_first_lines,
)

METHODS = ["glove", "lsa", "ppmi"]
LSA_DIM = 100
# Both GloVe implementations get the parameters of Stanford's demo.sh. "$2" is the corpus.
GLOVE_FLAGS = ["--dim", 50, "--window", 15, "--x-max", 10, "--epochs", 15]
STANFORD_COMMANDS = [
    'vocab_count -min-count 5 < "$2" > vocab.txt',
    'cooccur -memory 4.0 -vocab-file vocab.txt -window-size 15 < "$2" > counts.bin',
    "shuffle -memory 4.0 < counts.bin > shuffled.bin",
    "glove -input-file shuffled.bin -vocab-file vocab.txt -save-file stanford -threads 2"
    " -vector-size 50 -x-max 10 -iter 15 -binary 0",
]


# Each `fit_lsa_*` function runs in a child process and returns the singular values.


def fit_lsa_with_natmal(corpus):
    from natmal import LSA

    model = LSA(dim=LSA_DIM, tokenizer="space", threads=2).fit(corpus)
    _ = model.document_vectors  # scikit-learn's `fit_transform` computes them too
    return model.singular_values.tolist()


def compute_tfidf(corpus, vocabulary_path, dtype_name):
    import numpy as np
    from sklearn.feature_extraction.text import TfidfVectorizer

    words, dtype = Path(vocabulary_path).read_text("utf-8").split(), np.dtype(dtype_name).type
    with Path(corpus).open(encoding="utf-8") as lines:
        return TfidfVectorizer(analyzer=str.split, vocabulary=words, dtype=dtype).fit_transform(
            lines
        )


def fit_lsa_with_sklearn(corpus, vocabulary_path):
    from sklearn.decomposition import TruncatedSVD

    svd = TruncatedSVD(LSA_DIM)
    svd.fit_transform(compute_tfidf(corpus, vocabulary_path, "float32"))
    return svd.singular_values_.tolist()


def fit_lsa_with_scipy(corpus, vocabulary_path):
    from scipy.sparse.linalg import svds

    matrix = compute_tfidf(corpus, vocabulary_path, "float64")
    singular_values = svds(matrix, LSA_DIM, tol=1e-3, return_singular_vectors=False)
    return sorted(singular_values.tolist(), reverse=True)


def fit_lsa_with_gensim(corpus, vocabulary_path):
    from gensim.corpora import Dictionary
    from gensim.models import LsiModel, TfidfModel

    def compute_smooth_idf(document_frequency, document_count):
        return math.log((1 + document_count) / (1 + document_frequency)) + 1

    dictionary = Dictionary([Path(vocabulary_path).read_text("utf-8").split()])
    with Path(corpus).open(encoding="utf-8") as lines:
        bags = [dictionary.doc2bow(line.split()) for line in lines]
    tfidf = TfidfModel(bags, wglobal=compute_smooth_idf)
    return LsiModel(tfidf[bags], LSA_DIM, dictionary).projection.s.tolist()


def measure_median_run(benchmark, command):
    runs = sorted(benchmark.repeat_command(command), key=lambda run: run.seconds)
    return runs[len(runs) // 2]


def compare_glove(benchmark, corpus, output):
    command = create_training_command(corpus, output, "glove", *GLOVE_FLAGS)
    run = measure_median_run(benchmark, command)
    results = [("natmal", run.seconds, run.peak_mb, compute_quality(output))]
    run = benchmark.measure_process([*command, "--memory", 0])
    results.append(
        ("natmal, all counts on disk", run.seconds, run.peak_mb, compute_quality(output))
    )
    if benchmark.args.stanford:
        arguments = [benchmark.args.stanford.resolve(), corpus.parent, corpus]
        # `exec` replaces the shell, so that the program itself is the measured process.
        runs = [
            benchmark.measure_process(["sh", "-c", f'cd "$1" && exec "$0"/{step}', *arguments])
            for step in STANFORD_COMMANDS
        ]
        seconds, peak_mb = sum(run.seconds for run in runs), max(run.peak_mb for run in runs)
        scores = compute_quality(corpus.with_name("stanford.txt"))
        results.insert(0, ("Stanford", seconds, peak_mb, scores))
    rows = []
    for tool, seconds, peak_mb, scores in results:
        costs = [f"{seconds:.1f}", f"{results[0][1] / seconds:.1f}x", f"{peak_mb:.0f}"]
        rows.append([tool, *costs, *format_quality(scores)])
    benchmark.print_table("GloVe", ["Tool", "Seconds", "Ratio", "Peak MB", *QUALITY_HEADER], rows)


def compare_lsa(benchmark, corpus, output):
    from natmal import Vocabulary

    vocabulary_path = corpus.with_name("words.txt")
    vocabulary = Vocabulary.read(corpus, min_count=5, tokenizer="space")
    vocabulary_path.write_text("\n".join(vocabulary.words), "utf-8")
    reference_tool = "scikit-learn's matrix, SciPy's `svds`"
    peers = {
        "scikit-learn": fit_lsa_with_sklearn,
        "gensim": fit_lsa_with_gensim,
        reference_tool: fit_lsa_with_scipy,
    }
    runs = {
        tool: benchmark.measure_process(create_function_command(function, corpus, vocabulary_path))
        for tool, function in peers.items()
    }
    natmal_command = create_function_command(fit_lsa_with_natmal, corpus)
    runs["natmal"] = measure_median_run(benchmark, natmal_command)
    rows = []
    for tool, run in runs.items():
        value_pairs = zip(run.result, runs[reference_tool].result, strict=True)
        max_error = max(abs(value / reference - 1) for value, reference in value_pairs)
        ratio = runs["scikit-learn"].seconds / run.seconds
        costs = [f"{run.seconds:.1f}", f"{ratio:.1f}x", f"{run.peak_mb:.0f}"]
        rows.append([tool, *costs, f"{max_error:.2%}"])
    header = ["Tool", "Seconds", "Ratio", "Peak MB", "Maximum singular value error"]
    benchmark.print_table("LSA", header, rows)


def measure_defaults(benchmark, corpus, output):
    rows = []
    for method in METHODS:
        run = benchmark.measure_process(create_training_command(corpus, output, method))
        costs = [f"{run.seconds:.1f}", f"{run.peak_mb:.0f}"]
        rows.append([method, *costs, *format_quality(compute_quality(output))])
    header = ["Method", "Seconds", "Peak MB", *QUALITY_HEADER]
    benchmark.print_table("Default parameters, one run each", header, rows)


def measure_scaling(benchmark, corpus, output):
    rows = []
    for method in METHODS:
        method_flags = ["--epochs", 1, "--memory", 0.3] if method == "glove" else []
        rows.append([" ".join(map(str, [method, *method_flags]))])
        for copy_count in (1, 10):
            flags = [*[corpus] * (copy_count - 1), *method_flags, "--min-count", 5 * copy_count]
            run = benchmark.measure_process(create_training_command(corpus, output, method, *flags))
            rows[-1].append(f"{run.seconds:.1f} s, {run.peak_anonymous_mb:.0f} MB")
    benchmark.print_table(
        "Copies of the corpus; peak anonymous memory", ["Method", "1", "10"], rows
    )


PARTS = {
    "glove": compare_glove,
    "lsa": compare_lsa,
    "defaults": measure_defaults,
    "growth": measure_scaling,
}


def main():
    parser = create_parser(__doc__)
    add_parts_argument(parser, PARTS)
    parser.add_argument("--stanford", type=Path, help="the directory of Stanford's GloVe programs")
    with start_benchmark(parser) as benchmark:
        corpus = benchmark.decompress_data(ENGLISH_CORPUS)
        output = benchmark.directory / "vectors.safetensors"
        for method in METHODS:  # compiles kernels
            run_process(create_training_command(write_first_lines(corpus), output, method))
        for part in benchmark.args.parts:
            PARTS[part](benchmark, corpus, output)


if __name__ == "__main__":
    main()
