"""Bag of words and classifiers compared with scikit-learn: speed, memory, scaling and accuracy.

Each job runs in a new process, which first imports its library and runs the job on a few rows.
`--parts` selects tables. scikit-learn gets tokens like natmal's, single characters included.
"""

import pickle
import statistics
from functools import partial
from itertools import batched
from pathlib import Path

import numpy as np
from harness import (
    ENGLISH_CORPUS,
    NATMAL,
    add_parts_argument,
    compute_median_seconds,
    create_function_command,
    create_parser,
    measure_call,
    start_benchmark,
)
from report import round_significant
from text_files import TEXT_COLUMN, read_column, read_lines

TOOLS = ["natmal", "scikit-learn"]
MODELS = ["nb", "linear"]
WARMUP_ROW_COUNT = 60
# The keywords of BagOfWords and of CountVectorizer.
NGRAM_PARAMETERS = {
    "words": ({}, {}),
    "words 1-2": ({"word_ngrams": 2}, {"ngram_range": (1, 2)}),
    "characters 1-4": (
        {"word_ngrams": 0, "char_ngrams": 4},
        {"analyzer": "char", "ngram_range": (1, 4), "token_pattern": None},
    ),
}


def get_warmup_path(table_path):
    return Path(f"{table_path}.warmup.tsv")


def create_vectorizer(tool, ngrams):
    natmal_parameters, sklearn_parameters = NGRAM_PARAMETERS[ngrams]
    if tool == "natmal":
        from natmal import BagOfWords

        return BagOfWords(**natmal_parameters)
    from sklearn.feature_extraction.text import CountVectorizer
    from sklearn_pipelines import TOKEN_PATTERN

    return CountVectorizer(**{"token_pattern": TOKEN_PATTERN, **sklearn_parameters})


def train_classifier(tool, model, table_path, output):
    if tool == "natmal":
        from natmal import Classifier

        Classifier(model=model, no_holdout=True).fit(table_path).save(output)
    else:
        from sklearn_pipelines import train_pipeline

        train_pipeline(model, table_path, output)


def load_classifier(tool, model_path):
    if tool == "natmal":
        from natmal import Classifier

        return Classifier.load(model_path)
    return pickle.loads(Path(model_path).read_bytes())


# Each `time_*` function runs in a child process and returns its measurements.


def time_vectorization(tool, ngrams, table_path):
    texts = read_column(table_path, TEXT_COLUMN)
    create_vectorizer(tool, ngrams).fit_transform(texts[:WARMUP_ROW_COUNT])
    return measure_call(partial(create_vectorizer(tool, ngrams).fit_transform, texts))[0]


def time_training(tool, model, table_path, output):
    train_classifier(tool, model, get_warmup_path(table_path), output)
    return measure_call(partial(train_classifier, tool, model, table_path, output))[0]


def time_prediction(tool, model_path, table_path):
    classifier, texts = load_classifier(tool, model_path), read_column(table_path, TEXT_COLUMN)

    def time_single_texts(batch):
        measurements, _ = measure_call(lambda: [classifier.predict([text]) for text in batch])
        return measurements["seconds"] / len(batch)

    classifier.predict(texts[:WARMUP_ROW_COUNT])
    text_times = map(time_single_texts, batched(texts[:210], 10, strict=False))
    text_seconds = statistics.median(text_times)
    measurements, _ = measure_call(partial(classifier.predict, texts))
    return measurements | {"text_seconds": text_seconds}


def measure_job(benchmark, function, *arguments, is_slow=False):
    """Return the median of each measurement of `function`. A slow job runs once."""
    command = create_function_command(function, *arguments)
    runs = benchmark.repeat_command(command, 1 if is_slow else None)
    results = [run.result | {"process_seconds": run.seconds} for run in runs]
    return {name: statistics.median(result[name] for result in results) for name in results[0]}


def measure_command(benchmark, *arguments, is_slow=False):
    command = [*NATMAL, "classify", *arguments]
    return compute_median_seconds(benchmark.repeat_command(command, 1 if is_slow else None))


def format_comparison(first, second, name="seconds", unit="s"):
    scale = 1000 if unit == "ms" else 1
    values = (f"{round_significant(scale * result[name], 3)} {unit}" for result in (first, second))
    return [*values, f"{second[name] / first[name]:.1f}x"]


def write_table(path, header, rows):
    """Write a table, and a second one with its first rows for the warm-up."""
    for output, lines in ((path, rows), (get_warmup_path(path), rows[:WARMUP_ROW_COUNT])):
        output.write_text("\n".join([header, *lines, ""]), encoding="utf-8")
    return path


def write_datasets(benchmark):
    """Return each dataset's training and prediction tables.

    A long document's class depends on its position in Wikipedia.
    """
    nsmc_path = benchmark.decompress_data("nsmc-train.tsv.xz")
    header, *reviews = read_lines(nsmc_path)
    words = benchmark.decompress_data(ENGLISH_CORPUS).read_text("utf-8")[:25_000_000].split()
    documents = [
        f"{index}\t{' '.join(words[800 * index : 800 * (index + 1)])}\t{index // 20 % 4}"
        for index in np.random.default_rng(0).permutation(min(4000, len(words) // 800))
    ]
    split_index = len(documents) * 3 // 4
    return {
        "NSMC": (
            write_table(nsmc_path, header, reviews),
            benchmark.decompress_data("nsmc-test.tsv.xz"),
        ),
        "Long": (
            write_table(benchmark.directory / "long-train.tsv", header, documents[:split_index]),
            write_table(benchmark.directory / "long-test.tsv", header, documents[split_index:]),
        ),
    }


def compare_vectorizers(benchmark, datasets):
    measure, rows = partial(measure_job, benchmark, time_vectorization), []
    for dataset, (train_path, _) in datasets.items():
        for ngrams in NGRAM_PARAMETERS:
            natmal = measure("natmal", ngrams, train_path)
            peer = measure("scikit-learn", ngrams, train_path, is_slow=ngrams != "words")
            memory = [f"{result['added_mb']:.0f} MB" for result in (natmal, peer)]
            memory_fraction = f"{natmal['added_mb'] / peer['added_mb']:.2f}"
            rows.append(
                [dataset, ngrams, *format_comparison(natmal, peer), *memory, memory_fraction]
            )
    header = ["Texts", "N-grams", *TOOLS, "Ratio", *TOOLS, "Fraction"]
    benchmark.print_table("fit_transform: time, and memory added", header, rows)


def compare_classifiers(benchmark, datasets):
    measure, training_rows, prediction_rows = partial(measure_job, benchmark), [], []
    natmal_path, peer_path = (benchmark.directory / f"{tool}.model" for tool in TOOLS)
    line_path = benchmark.directory / "line.txt"
    line_path.write_text("one line\n")
    for dataset, (train_path, test_path) in datasets.items():
        for model in MODELS:
            is_slow = model == "linear"
            natmal, peer = (
                measure(time_training, tool, model, train_path, output, is_slow=is_slow)
                for tool, output in zip(TOOLS, (natmal_path, peer_path), strict=True)
            )
            natmal["process_seconds"] = measure_command(
                benchmark, "train", train_path, "--model", model, "-o", natmal_path, is_slow=is_slow
            )
            process_cells = format_comparison(natmal, peer, "process_seconds")
            training_rows.append([dataset, model, *format_comparison(natmal, peer), *process_cells])

            natmal = measure(time_prediction, "natmal", natmal_path, test_path)
            peer = measure(time_prediction, "scikit-learn", peer_path, test_path, is_slow=is_slow)
            text_cells = format_comparison(natmal, peer, "text_seconds", "ms")
            command_cell = f"{measure_command(benchmark, 'predict', natmal_path, line_path):.2f} s"
            prediction_rows.append(
                [dataset, model, *format_comparison(natmal, peer), *text_cells, command_cell]
            )
    header = ["Texts", "Model", *[*TOOLS, "Ratio"] * 2]
    title = "File to saved model: after imports, and as a whole process"
    benchmark.print_table(title, header, training_rows)
    title = "Prediction: a batch, and one text"
    benchmark.print_table(title, [*header, "Command, one line"], prediction_rows)


def measure_scaling(benchmark, datasets):
    measure = partial(measure_job, benchmark, time_training, "natmal")
    output, rows = benchmark.directory / "natmal.model", []
    for dataset, (train_path, _) in datasets.items():
        header, *lines = read_lines(train_path)
        subset_path = write_table(output.with_name("subset.tsv"), header, lines[: len(lines) // 10])
        for model in MODELS:
            subset, full = (
                measure(model, path, output, is_slow=model == "linear")
                for path in (subset_path, train_path)
            )
            memory_cells = format_comparison(subset, full, "added_mb", "MB")
            rows.append([dataset, model, *format_comparison(subset, full), *memory_cells])
    header = ["Texts", "Model", *["10% of the rows", "All", "Ratio"] * 2]
    benchmark.print_table("Scaling", header, rows)


def compute_calibration_error(confidences, is_correct):
    """Return the expected calibration error over ten bins of equal width."""
    bin_indices = np.minimum(confidences * 10, 9).astype(int)
    return abs(np.bincount(bin_indices, confidences - is_correct)).sum() / len(confidences)


def measure_accuracy(benchmark):
    import pandas as pd

    from natmal import Classifier

    rows = []
    for dataset, suffix in (("nsmc", "tsv.xz"), ("sst2", "tsv"), ("trec", "tsv")):
        train_path, test_path = (
            benchmark.args.data / f"{dataset}-{split}.{suffix}" for split in ("train", "test")
        )
        linear, bayes = (Classifier(model=model).fit(train_path) for model in ("linear", "nb"))
        table = pd.read_csv(test_path, sep="\t", dtype=str, keep_default_na=False)
        probabilities = linear.predict_proba(table.iloc[:, 1].tolist())
        is_correct = linear.classes_[probabilities.argmax(axis=1)] == table["label"].to_numpy()
        scores = (
            is_correct.mean(),
            linear.held_out_.accuracy,
            compute_calibration_error(probabilities.max(axis=1), is_correct),
            bayes.score(test_path),
        )
        rows.append([dataset, f"{len(table):,}", *(f"{score:.2%}" for score in scores)])
    header = ["Set", "Test rows", "linear", "Its held-out estimate", "Its calibration error", "nb"]
    benchmark.print_table("Accuracy", header, rows)


TIMED_PARTS = {
    "bags": compare_vectorizers,
    "models": compare_classifiers,
    "growth": measure_scaling,
}


def main():
    parser = create_parser(__doc__)
    add_parts_argument(parser, ["accuracy", *TIMED_PARTS])
    with start_benchmark(parser) as benchmark:
        if "accuracy" in benchmark.args.parts:
            measure_accuracy(benchmark)
        if parts := [part for part in TIMED_PARTS if part in benchmark.args.parts]:
            datasets = write_datasets(benchmark)
            for part in parts:
                TIMED_PARTS[part](benchmark, datasets)


if __name__ == "__main__":
    main()
