"""Train CBOW on 85% of a corpus and warm-start on the rest, against gensim's `update=True`."""

import statistics

from harness import (
    ENGLISH_CORPUS,
    compute_quality,
    create_function_command,
    create_parser,
    create_training_command,
    run_process,
    start_benchmark,
)

NEIGHBOR_COUNT = 10


def train_with_gensim(corpus, model_path, output):
    from gensim.models import Word2Vec

    model = Word2Vec(corpus_file=corpus, workers=2)
    model.save(model_path)
    model.wv.save_word2vec_format(output, binary=True)


def update_with_gensim(corpus, model_path, output):
    from gensim.models import Word2Vec

    model = Word2Vec.load(model_path)
    model.build_vocab(corpus_file=corpus, update=True)
    model.train(corpus_file=corpus, total_words=model.corpus_total_words, epochs=model.epochs)
    model.wv.save_word2vec_format(output, binary=True)


def compute_neighbor_overlap(initial_path, updated_path, new_corpus):
    """Return the fraction of nearest neighbors that the words absent from `new_corpus` keep.

    Only words of the initial vocabulary count as neighbors.
    """
    from natmal import Vectors

    initial = Vectors.load(initial_path)
    updated = Vectors(initial.words, Vectors.load(updated_path)[list(initial.words)])
    new_words = set(new_corpus.read_text("utf-8").split())
    queries = [word for word in initial.words if word not in new_words]
    neighbor_lists = (
        vectors.nearest(queries, topn=NEIGHBOR_COUNT) for vectors in (initial, updated)
    )
    return statistics.mean(
        len(dict(before).keys() & dict(after).keys()) / NEIGHBOR_COUNT
        for before, after in zip(*neighbor_lists, strict=True)
    )


def compare_updates(benchmark):
    lines = benchmark.decompress_data(ENGLISH_CORPUS).read_bytes().splitlines(keepends=True)
    directory, split_index = benchmark.directory, len(lines) * 85 // 100
    initial_corpus, new_corpus = directory / "initial.txt", directory / "new.txt"
    initial_corpus.write_bytes(b"".join(lines[:split_index]))
    new_corpus.write_bytes(b"".join(lines[split_index:]))
    gensim_model, gensim_vectors = directory / "gensim.model", directory / "gensim.bin"
    natmal_vectors, output = directory / "natmal.safetensors", directory / "updated.bin"

    run_process(
        create_function_command(train_with_gensim, initial_corpus, gensim_model, gensim_vectors)
    )
    run_process(create_training_command(initial_corpus, natmal_vectors, "cbow"))
    gensim_command = create_function_command(update_with_gensim, new_corpus, gensim_model, output)
    command = create_training_command(new_corpus, output, "cbow", "--epochs", 5, "--init")
    run_process([*command, natmal_vectors])  # compiles kernels
    variants = [
        ("gensim, from its own model", gensim_vectors, gensim_command),
        ("natmal, from gensim's vectors", gensim_vectors, [*command, gensim_vectors]),
        ("natmal, from its own", natmal_vectors, [*command, natmal_vectors]),
        ("natmal, from its own, frozen", natmal_vectors, [*command, natmal_vectors, "--freeze"]),
    ]
    rows = []
    for variant, initial_path, update_command in variants:
        seconds = benchmark.measure_process(update_command).seconds
        accuracies = f"{compute_quality(initial_path)[0]:.1%} to {compute_quality(output)[0]:.1%}"
        overlap = compute_neighbor_overlap(initial_path, output, new_corpus)
        rows.append([variant, f"{seconds:.1f}", accuracies, f"{overlap:.0%}"])
    benchmark.print_table("Warm start", ["Tool", "Seconds", "Analogies", "Neighbors kept"], rows)


def main():
    with start_benchmark(create_parser(__doc__)) as benchmark:
        compare_updates(benchmark)


if __name__ == "__main__":
    main()
