"""The effect of `natmal refine` on quality, and the time of refinement and of a thesaurus lookup.

    python benchmarks/refine.py --data DIRECTORY [--parts english korean]

It needs Debian's wordnet-base and the korean extra.
"""

import io
from importlib.resources import files

from harness import (
    ENGLISH_CORPUS,
    NATMAL,
    add_parts_argument,
    compute_median_seconds,
    create_function_command,
    create_parser,
    run_process,
    start_benchmark,
)

WORDNET_DIRECTORY = "/usr/share/wordnet"
# Model-labelled.
KOREAN_ANTONYMS = [
    ("좋다", "싫다"),
    ("좋다", "나쁘다"),
    ("재밌다", "재미없다"),
    ("재미있다", "재미없다"),
    ("최고", "최악"),
    ("명작", "졸작"),
    ("있다", "없다"),
    ("높다", "낮다"),
]


def print_senses_with_nltk(word):
    import nltk
    from nltk.corpus.reader import WordNetCorpusReader

    class DebianReader(WordNetCorpusReader):
        """Debian's copy lacks the two files that NLTK reads for lexnames and other languages."""

        def map_wn(self):
            pass

        def open(self, name):
            if name != "lexnames":
                return super().open(name)
            return io.StringIO("".join(f"{index} topic 0\n" for index in range(45)))

    nltk.data.path.append(WORDNET_DIRECTORY)
    for synset in DebianReader(WORDNET_DIRECTORY, False).synsets(word):
        print(synset.definition(), synset.lemma_names(), synset.hypernyms(), synset.hyponyms())


def format_mutual_ranks(vectors, first_word, second_word):
    """Format the rank of each word among the other's nearest neighbors."""
    ranks = []
    for query, word in [(first_word, second_word), (second_word, first_word)]:
        similarities = vectors.most_similar(query, topn=None)
        # The count includes the query itself, so the ranks start at 1.
        ranks.append(int((similarities > similarities[vectors.index(word)]).sum()))
    return " and ".join(f"{rank:,}" for rank in ranks)


def measure_english(benchmark):
    from natmal import Vectors

    corpus = benchmark.decompress_data(ENGLISH_CORPUS)
    paths = {
        variant: benchmark.directory / f"{variant}.safetensors"
        for variant in ("As trained", "Refined", "No SimLex pair")
    }
    refine_command = [*NATMAL, "refine", paths["As trained"], "--wordnet", "-o"]
    commands = {
        "natmal train": [*NATMAL, "train", corpus, "-o", paths["As trained"]],
        "natmal refine --wordnet": [*refine_command, paths["Refined"]],
        "natmal thesaurus good": [*NATMAL, "thesaurus", "good"],
        "The same lookup with NLTK alone": create_function_command(print_senses_with_nltk, "good"),
    }
    runs_by_command = benchmark.alternate_commands(commands)
    rows = (
        [name, f"{compute_median_seconds(runs):.2f}", f"{max(run.peak_mb for run in runs):.0f}"]
        for name, runs in runs_by_command.items()
    )
    benchmark.print_table("Whole processes", ["Command", "Seconds", "Peak MB"], rows)
    print(f"\n{runs_by_command['natmal refine --wordnet'][-1].output}")

    simlex_path = files("natmal.datasets") / "data" / "simlex999.tsv"
    run_process([*refine_command, paths["No SimLex pair"], "--exclude", simlex_path])
    rows = []
    for variant, path in paths.items():
        vectors = Vectors.load(path)
        analogies, wordsim, simlex = vectors.evaluate()
        opposites = {section.name: section for section in analogies.sections}["gram2-opposite"]
        scores = [f"{result.score:.3f}" for result in (simlex, wordsim)]
        scores += [f"{result.score:.1%}" for result in (analogies, opposites)]
        rows.append([variant, *scores, format_mutual_ranks(vectors, "good", "bad")])
    header = ["Vectors", "SimLex-999", "WS-353", "Analogies", "Opposites", "Ranks of bad and good"]
    benchmark.print_table("Skip-gram on enwiki-17m", header, rows)


def measure_korean(benchmark):
    from natmal import Vectors

    pairs_path = benchmark.directory / "antonyms.tsv"
    pairs_path.write_text("".join("\t".join(pair) + "\n" for pair in KOREAN_ANTONYMS), "utf-8")
    trained_path = benchmark.directory / "korean.safetensors"
    refined_path = benchmark.directory / "korean-refined.safetensors"
    corpus = benchmark.args.data / "nsmc-train.tsv.xz"
    run_process([*NATMAL, "train", corpus, "--tokenizer", "kiwi", "-o", trained_path])
    command = [*NATMAL, "refine", trained_path, "--antonyms", pairs_path, "-o", refined_path]
    print(f"\n{benchmark.measure_process(command).output}")
    models = [Vectors.load(trained_path), Vectors.load(refined_path)]
    rows = (
        [", ".join(pair), *(format_mutual_ranks(vectors, *pair) for vectors in models)]
        for pair in KOREAN_ANTONYMS
    )
    header = ["Pair", "Ranks as trained", "Refined"]
    benchmark.print_table("Skip-gram on NSMC's morphemes", header, rows)


PARTS = {"english": measure_english, "korean": measure_korean}


def main():
    parser = create_parser(__doc__)
    add_parts_argument(parser, PARTS)
    with start_benchmark(parser) as benchmark:
        for part in benchmark.args.parts:
            PARTS[part](benchmark)


if __name__ == "__main__":
    main()
