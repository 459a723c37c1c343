"""fastText compared with gensim and Facebook's C++: training, loading and unseen words."""

import time
from pathlib import Path

from harness import (
    ENGLISH_CORPUS,
    NATMAL,
    QUALITY_HEADER,
    compute_median_seconds,
    create_function_command,
    create_parser,
    format_quality,
    run_process,
    start_benchmark,
)


def save_word_vectors(output, words, matrix):
    """The peers save only their word vectors, without the n-gram vectors."""
    import numpy as np

    np.savez(output, words="\n".join(words), matrix=matrix)


def train_with_gensim(corpus, output, epochs, threads):
    from gensim.models import FastText

    # These values of sg, alpha and sample are the defaults of the other two tools.
    model = FastText(
        corpus_file=corpus, sg=1, alpha=0.05, sample=1e-4, epochs=epochs, workers=threads
    )
    save_word_vectors(output, model.wv.index_to_key, model.wv.vectors)


def train_with_fasttext(corpus, output, epochs, threads):
    import fasttext

    model = fasttext.train_unsupervised(corpus, epoch=epochs, thread=threads, verbose=0)
    save_word_vectors(output, model.words, [model[word] for word in model.words])


def load_model(tool, path):
    if tool == "natmal":
        from natmal import Vectors

        return Vectors.load(path)
    if tool == "fastText":
        import fasttext

        return fasttext.load_model(path)
    from gensim.models.fasttext import load_facebook_vectors

    return load_facebook_vectors(path)


def time_lookups(tool, path, words_path):
    """Return the seconds to import, load and look up one word, and the seconds per listed word."""
    words = Path(words_path).read_text("utf-8").split()
    start_time = time.perf_counter()
    model = load_model(tool, path)
    _ = model[words[0]]
    loaded_time = time.perf_counter()
    _ = [model[word] for word in words] if tool == "fastText" else model[words]
    return loaded_time - start_time, (time.perf_counter() - loaded_time) / len(words)


def compare_training(benchmark, corpus, model_path):
    import numpy as np

    from natmal import Vectors

    epochs, threads = benchmark.args.epochs, benchmark.args.threads
    command = [*NATMAL, "train", "-o", model_path, "--method", "fasttext", "--threads", threads]
    warmup_corpus = model_path.with_name("warmup.txt")
    warmup_corpus.write_text("one two three " * 1000)
    run_process([*command, warmup_corpus])  # compiles kernels
    commands = {"natmal": [*command, corpus, "--epochs", epochs]}
    for tool, function in {"gensim": train_with_gensim, "fastText": train_with_fasttext}.items():
        output = model_path.with_name(f"{tool}.npz")
        commands[tool] = create_function_command(function, corpus, output, epochs, threads)
    runs, rows = benchmark.alternate_commands(commands), []
    for tool, tool_runs in runs.items():
        if tool == "natmal":
            model = Vectors.load(model_path)
            vectors = Vectors(model.words, model.matrix)  # without n-grams, like the peers
        else:
            arrays = np.load(model_path.with_name(f"{tool}.npz"))
            vectors = Vectors(str(arrays["words"]).split("\n"), arrays["matrix"])
        seconds = compute_median_seconds(tool_runs)
        ratio = seconds / compute_median_seconds(runs["natmal"])
        costs = [f"{seconds:.1f}", f"{ratio:.1f}x", f"{max(run.peak_mb for run in tool_runs):,.0f}"]
        rows.append([tool, *costs, *format_quality(result.score for result in vectors.evaluate())])
    header = ["Tool", "Seconds", "Time / natmal's", "Peak MB", *QUALITY_HEADER]
    benchmark.print_table(f"Skip-gram, epochs: {epochs}, threads: {threads}", header, rows)


def compare_lookups(benchmark, model_path):
    from natmal import Vectors

    binary_path, words_path = model_path.with_suffix(".bin"), model_path.with_name("unseen.txt")
    vectors = Vectors.load(model_path)
    vectors.save(binary_path, "fasttext")
    words = [f"{word}ish" for word in vectors.words[:20_000] if len(word) > 4]
    words_path.write_text(" ".join(word for word in words if word not in vectors), "utf-8")
    binary_cases = [(tool, binary_path) for tool in ("natmal", "fastText", "gensim")]
    rows = []
    for tool, path in [("natmal", model_path), *binary_cases]:
        run = benchmark.measure_process(
            create_function_command(time_lookups, tool, path, words_path)
        )
        load_seconds, seconds_per_word = run.result
        file_summary = f"{path.suffix}, {path.stat().st_size / 1e6:,.0f} MB"
        times = [f"{load_seconds:.2f}", f"{seconds_per_word * 1e6:.1f}"]
        rows.append([tool, file_summary, *times, f"{run.peak_anonymous_mb:,.0f}"])
    header = ["Tool", "File", "Loading, s", "Per word of a list, µs", "Peak anonymous MB"]
    benchmark.print_table("Unseen words", header, rows)


def main():
    parser = create_parser(__doc__)
    parser.add_argument("--epochs", type=int, default=5)
    parser.add_argument("--threads", type=int, default=2)
    with start_benchmark(parser) as benchmark:
        model_path = benchmark.directory / "model.safetensors"
        compare_training(benchmark, benchmark.decompress_data(ENGLISH_CORPUS), model_path)
        compare_lookups(benchmark, model_path)


if __name__ == "__main__":
    main()
