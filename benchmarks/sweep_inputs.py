"""Inputs of sweep.py: data shapes that nothing was tuned on, each in three sizes."""

import lzma
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from itertools import batched, islice
from pathlib import Path

import numpy as np
from harness import ENGLISH_CORPUS, KOREAN_CORPUS

import natmal
from natmal import Vectors

SCALES = {"small": 0.002, "medium": 1, "large": 10}


@dataclass(frozen=True)
class File:
    """A file that exists once per size. An output file has no `write` function."""

    name: str
    write: Callable[[InputSet, Path], None] | None = None


class InputSet:
    """The files of one size. Each input is written when its path is first requested."""

    def __init__(self, data_directory: Path, root_directory: Path, size: str) -> None:
        self.data_directory, self.root_directory, self._size = data_directory, root_directory, size

    def get_path(self, file: File) -> Path:
        path = self.root_directory / self._size / file.name
        path.parent.mkdir(parents=True, exist_ok=True)
        if file.write and not path.exists():
            file.write(self, path)
        return path

    def scale_count(self, medium_count: int, min_count: int = 1) -> int:
        return max(min_count, round(medium_count * SCALES[self._size]))

    def read_words(self, corpus_name: str, medium_count: int) -> list[str]:
        words = read_corpus_words(self.data_directory / corpus_name)
        return words[: self.scale_count(medium_count, 600)]


@cache
def read_corpus_words(path: Path) -> list[str]:
    with lzma.open(path, "rt", encoding="utf-8") as file:
        return file.read(45_000_000).split()


def write_words(path: Path, words: list[str], words_per_line: int) -> None:
    lines = (" ".join(line) + "\n" for line in batched(words, words_per_line, strict=False))
    path.write_text("".join(lines), encoding="utf-8")


def write_corpus_prefix(corpus_name, word_count, words_per_line, inputs, path):
    write_words(path, inputs.read_words(corpus_name, word_count), words_per_line)


def write_raw_text(inputs, path):
    """Write Wikipedia with random capitalization and punctuation."""
    words = inputs.read_words(ENGLISH_CORPUS, 200_000)
    templates = ("{},", "{}.", "“{}”", "({})")
    formatters = [str, str.title, str.upper, *(template.format for template in templates)]
    probabilities = [0.7, 0.14, 0.01, 0.07, 0.05, 0.02, 0.01]
    indices = np.random.default_rng(0).choice(len(formatters), len(words), p=probabilities).tolist()
    tokens = [formatters[index](word) for index, word in zip(indices, words, strict=True)]
    write_words(path, tokens, 20)


def write_single_line(inputs, path):
    path.write_text(" ".join(inputs.read_words(ENGLISH_CORPUS, 400_000)), encoding="utf-8")


def write_item_ids(inputs, path):
    rng = np.random.default_rng(0)
    item_ids = rng.integers(inputs.scale_count(10_000), size=inputs.scale_count(150_000))
    write_words(path, [f"SKU-{item_id:07}" for item_id in item_ids.tolist()], 12)


def write_distinct_words(inputs, path):
    word_ids = np.random.default_rng(0).permutation(inputs.scale_count(200_000))
    write_words(path, [f"w{word_id:x}" for word_id in word_ids.tolist()], 20)


def write_reviews(row_count, inputs, path):
    with lzma.open(inputs.data_directory / "nsmc-train.tsv.xz") as file:
        path.write_bytes(b"".join(islice(file, 1 + inputs.scale_count(row_count, 30))))


def write_many_classes(inputs, path):
    """Write texts of twelve consecutive words, whose class is their position in Wikipedia."""
    words = read_corpus_words(inputs.data_directory / ENGLISH_CORPUS)
    lines = ["id\ttext\tlabel\n"]
    for row_index in range(inputs.scale_count(5, 2)):
        for class_index in range(200):
            start = class_index * 20_000 + row_index * 12
            lines.append(f"{start}\t{' '.join(words[start : start + 12])}\tpart{class_index}\n")
    path.write_text("".join(lines), encoding="utf-8")


def write_tall_vectors(inputs, path):
    matrix = np.random.default_rng(0).random((inputs.scale_count(200_000), 50), np.float32) - 0.5
    Vectors((f"w{index:x}" for index in range(len(matrix))), matrix, copy=False).save(path)


def write_wide_vectors(inputs, path):
    distinct_words = list(dict.fromkeys(inputs.read_words(KOREAN_CORPUS, 200_000)))
    words = distinct_words[: inputs.scale_count(3_000, 20)]
    Vectors(words, np.random.default_rng(0).normal(size=(len(words), 300))).save(path)


def write_wiki_vectors(word_count, min_word_count, inputs, path):
    """Write the most frequent words of one model, so that every size has meaningful vectors."""
    if not (model_path := inputs.root_directory / "wiki.safetensors").exists():
        words = read_corpus_words(inputs.data_directory / ENGLISH_CORPUS)[:4_000_000]
        lines = list(map(" ".join, batched(words, 100, strict=False)))
        natmal.Word2Vec(epochs=2, seed=1).fit(lines).vectors.save(model_path)
    Vectors.load(model_path, inputs.scale_count(word_count, min_word_count)).save(path)


def convert_vectors(source, file_format, inputs, path):
    Vectors.load(inputs.get_path(source)).save(path, file_format)


def convert_to_gensim(source, inputs, path):
    from gensim.models import KeyedVectors

    vectors = Vectors.load(inputs.get_path(source))
    keyed_vectors = KeyedVectors(vectors.dim)
    keyed_vectors.add_vectors(list(vectors.words), vectors.matrix)
    keyed_vectors.save(str(path), separately=["vectors"])


def write_unseen_words(inputs, path):
    vectors = Vectors.load(inputs.get_path(FASTTEXT_MODEL))
    words = [f"the{word}ish" for word in vectors.words[:2_000]]
    write_words(path, [word for word in words if word not in vectors], 1)


def write_images(inputs, path):
    shape = (inputs.scale_count(500, 20), 28, 28)
    np.save(path, np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8))


def declare_model(name, class_name, training_file, **parameters):
    def write_model(inputs, path):
        getattr(natmal, class_name)(**parameters).fit(inputs.get_path(training_file)).save(path)

    return File(f"{name}.safetensors", write_model)


RAW_TEXT = File("raw.txt", write_raw_text)
KOREAN_TEXT = File("korean.txt", partial(write_corpus_prefix, KOREAN_CORPUS, 200_000, 20))
SHORT_KOREAN_TEXT = File("korean-short.txt", partial(write_corpus_prefix, KOREAN_CORPUS, 2_000, 20))
THREE_WORD_LINES = File("lines.txt", partial(write_corpus_prefix, ENGLISH_CORPUS, 600_000, 3))
SINGLE_LINE = File("line.txt", write_single_line)
ITEM_IDS = File("items.txt", write_item_ids)
DISTINCT_WORDS = File("distinct.txt", write_distinct_words)
UNSEEN_WORDS = File("unseen.txt", write_unseen_words)
REVIEWS = File("reviews.tsv", partial(write_reviews, 6_000))
REVIEW_SUBSET = File("review-subset.tsv", partial(write_reviews, 300))
MANY_CLASSES = File("classes.tsv", write_many_classes)
IMAGES = File("images.npy", write_images)

FASTTEXT_MODEL = declare_model(
    "fasttext", "FastText", RAW_TEXT, epochs=1, min_count=2, buckets=200_000, seed=1
)
LSA_MODEL = declare_model("lsa", "LSA", RAW_TEXT, min_count=2, seed=1)
LINEAR_MODEL = declare_model("linear", "Classifier", REVIEWS)
GRU_MODEL = declare_model("gru", "Classifier", REVIEW_SUBSET, model="gru", epochs=1)
VAE_MODEL = declare_model("vae", "Autoencoder", IMAGES, kind="vae", epochs=1)

TALL_VECTORS = File("tall.safetensors", write_tall_vectors)
WIDE_VECTORS = File("wide.safetensors", write_wide_vectors)
WIKI_VECTORS = File("wiki.safetensors", partial(write_wiki_vectors, 3_000, 300))
EXPLORER_VECTORS = File("explorer.safetensors", partial(write_wiki_vectors, 300, 30))
WIDE_TEXT = File("wide.vec", partial(convert_vectors, WIDE_VECTORS, "word2vec-text"))
WIDE_BINARY = File("wide.bin", partial(convert_vectors, WIDE_VECTORS, "word2vec-binary"))
FASTTEXT_BINARY = File("fasttext.bin", partial(convert_vectors, FASTTEXT_MODEL, "fasttext"))
GENSIM_COPIES = {
    file: File(file.name.replace(".safetensors", ".kv"), partial(convert_to_gensim, file))
    for file in (TALL_VECTORS, WIDE_VECTORS, WIKI_VECTORS)
}
