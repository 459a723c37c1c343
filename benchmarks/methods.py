"""Every embedding method with its defaults, on English and on Korean Wikipedia."""

from harness import (
    ENGLISH_CORPUS,
    KOREAN_CORPUS,
    create_parser,
    create_training_command,
    evaluate_vectors,
    run_process,
    start_benchmark,
)

METHODS = ["skipgram", "cbow", "fasttext", "glove", "ppmi", "lsa"]
# The corpus, the evaluation sets (none selects the bundled ones), and each row's method and flags.
LANGUAGES = {
    "english": (ENGLISH_CORPUS, [], {method: [method] for method in METHODS}),
    "korean": (
        KOREAN_CORPUS,
        ["ko-analogies.txt", "ko-ws353.csv"],
        {
            **{f"{method}, whole words": [method] for method in METHODS if method != "fasttext"},
            "skipgram, morphemes": ["skipgram", "--tokenizer", "kiwi"],
            "fasttext, syllable n-grams": ["fasttext", "--hangul", "syllables"],
            "fasttext, jamo n-grams": ["fasttext", "--hangul", "jamo"],
        },
    ),
}


def format_score(result):
    score = format(result["score"] or 0, ".1%" if result["kind"] == "analogy" else ".3f")
    return f"{score} ({result['answered'] / result['total']:.0%})"


def compare_methods(benchmark, language):
    corpus_name, set_names, variants = LANGUAGES[language]
    corpus = benchmark.decompress_data(corpus_name)
    output, warmup_corpus = corpus.with_name("vectors.safetensors"), corpus.with_name("warmup.txt")
    warmup_corpus.write_text(corpus.read_text("utf-8")[:50_000], "utf-8")
    rows = []
    for variant, arguments in variants.items():
        run_process(create_training_command(warmup_corpus, output, *arguments))  # compiles kernels
        run = benchmark.measure_process(create_training_command(corpus, output, *arguments))
        results = evaluate_vectors(output, *(benchmark.args.data / name for name in set_names))
        costs = [f"{run.seconds:.1f}", f"{run.peak_mb:.0f}"]
        rows.append([variant, *costs, *map(format_score, results)])
    header = ["Method", "Seconds", "Peak MB", *(result["name"] for result in results)]
    benchmark.print_table(f"{corpus_name}, one run each; coverage in parentheses", header, rows)


def main():
    parser = create_parser(__doc__)
    parser.add_argument("--languages", nargs="+", choices=LANGUAGES, default=list(LANGUAGES))
    with start_benchmark(parser) as benchmark:
        for language in benchmark.args.languages:
            compare_methods(benchmark, language)


if __name__ == "__main__":
    main()
