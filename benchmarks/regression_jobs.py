"""Jobs of regression.py. They use only the documented API and commands.

They run in a worker process whose `natmal` is the source tree under test. Its current directory
holds that tree's models and outputs, and the parent directory holds the shared inputs.
"""

import hashlib
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import natmal

type Action = Callable[[], object]

INPUT_DIRECTORY = Path("..")
THREAD_COUNT = 2


def read_lines(name: str) -> list[str]:
    return (INPUT_DIRECTORY / name).read_text(encoding="utf-8").splitlines()


def create_estimator(class_name: str, **parameters: Any) -> Any:
    return getattr(natmal, class_name)(seed=1, threads=THREAD_COUNT, **parameters)


def get_vectors_path(suffix: str = "safetensors") -> Path:
    """Return the path of random vectors, saved by this tree: file formats can differ by tree."""
    if not (path := Path(f"vectors.{suffix}")).exists():
        matrix = np.load(INPUT_DIRECTORY / "matrix.npy")
        corpus_words = natmal.Vocabulary.read(INPUT_DIRECTORY / "medium.txt").words
        words = [*corpus_words, *(f"word{index}" for index in range(len(matrix)))]
        natmal.Vectors(words[: len(matrix)], matrix).save(path)
    return path


def load_classifier() -> Any:
    if not (path := Path("linear.safetensors")).exists():
        create_estimator("Classifier").fit(INPUT_DIRECTORY / "medium.tsv").save(path)
    return natmal.Classifier.load(path)


def run_command(*arguments: object) -> None:
    command = [sys.executable, "-m", "natmal", *map(str, arguments)]
    process = subprocess.run(command, capture_output=True, text=True)
    if process.returncode:
        raise RuntimeError(f"{command} exited with status {process.returncode}:\n{process.stderr}")


# Each `prepare_*` function does the untimed setup and returns the action to time.


def prepare_command(*arguments: object) -> Action:
    return partial(run_command, *arguments)


def prepare_query_command() -> Action:
    path = get_vectors_path()
    return prepare_command("similar", path, natmal.Vectors.load(path).words[0])


def prepare_training_command() -> Action:
    corpus = INPUT_DIRECTORY / "seeded.txt"
    return prepare_command("train", corpus, "--epochs", 1, "-o", "output.safetensors")


def prepare_reading(name: str) -> Action:
    return partial(natmal.Vocabulary.read, INPUT_DIRECTORY / name, threads=THREAD_COUNT)


def prepare_fit(class_name: str, name: str, **parameters: Any) -> Action:
    return partial(create_estimator(class_name, **parameters).fit, INPUT_DIRECTORY / name)


def prepare_unseeded_fit() -> Action:
    """Training without a seed is the default, and uses lock-free updates instead of rounds."""
    model = natmal.Word2Vec(epochs=5, threads=THREAD_COUNT)
    return partial(model.fit, INPUT_DIRECTORY / "medium.txt")


def prepare_loading(suffix: str, call_count: int = 1) -> Action:
    path = get_vectors_path(suffix)
    return lambda: [len(natmal.Vectors.load(path)) for _ in range(call_count)]


def prepare_saving(suffix: str) -> Action:
    return partial(natmal.Vectors.load(get_vectors_path()).save, f"output.{suffix}")


def prepare_word_lookups() -> Action:
    vectors = natmal.Vectors.load(get_vectors_path())
    words = list(vectors.words) * 2
    return lambda: [vectors[word] for word in words]


def prepare_single_queries() -> Action:
    vectors = natmal.Vectors.load(get_vectors_path())
    return lambda: [vectors.most_similar(word) for word in vectors.words[:200]]


def prepare_batch_query() -> Action:
    vectors = natmal.Vectors.load(get_vectors_path())
    return partial(vectors.nearest, vectors.words[:1_000])


def prepare_text_embedding() -> Action:
    return partial(natmal.Vectors.load(get_vectors_path()).embed, read_lines("medium.txt"))


def prepare_bag_of_words() -> Action:
    bag = natmal.BagOfWords(word_ngrams=2, weighting="tfidf", threads=THREAD_COUNT)
    return partial(bag.fit_transform, read_lines("large.txt")[::2])


def prepare_batch_prediction() -> Action:
    return partial(load_classifier().predict, read_lines("medium.txt"))


def prepare_single_predictions() -> Action:
    classifier, texts = load_classifier(), read_lines("medium.txt")[:500]
    return lambda: [classifier.predict([text]) for text in texts]


prepare_word2vec = partial(prepare_fit, "Word2Vec", "medium.txt")

TIMED_JOBS: dict[str, Callable[[], Action]] = {
    "command-startup": partial(prepare_command, "--help"),
    "command-query": prepare_query_command,
    "command-train": prepare_training_command,
    "read-text": partial(prepare_reading, "large.txt"),
    "read-csv": partial(prepare_reading, "large.csv"),
    "read-tsv": partial(prepare_reading, "large.tsv"),
    "read-jsonl": partial(prepare_reading, "large.jsonl"),
    "read-xlsx": partial(prepare_reading, "medium.xlsx"),
    "read-small-files": partial(prepare_reading, "documents"),
    "train-skipgram": partial(prepare_word2vec, epochs=5),
    "train-skipgram-unseeded": prepare_unseeded_fit,
    "train-skipgram-hierarchical": partial(prepare_word2vec, loss="hierarchical", epochs=2),
    "train-cbow": partial(prepare_word2vec, method="cbow", epochs=10),
    "train-fasttext": partial(prepare_fit, "FastText", "medium.txt", epochs=3, buckets=100_000),
    "train-glove": partial(prepare_fit, "GloVe", "medium.txt", epochs=3),
    "train-lsa": partial(prepare_fit, "LSA", "medium.txt"),
    "train-ppmi": partial(prepare_fit, "PPMI", "medium.txt"),
    "load-safetensors": partial(prepare_loading, "safetensors", call_count=10),
    "load-binary": partial(prepare_loading, "bin", call_count=3),
    "load-text": partial(prepare_loading, "vec"),
    "save-safetensors": partial(prepare_saving, "safetensors"),
    "save-binary": partial(prepare_saving, "bin"),
    "save-text": partial(prepare_saving, "vec"),
    "query-lookup": prepare_word_lookups,
    "query-single": prepare_single_queries,
    "query-batch": prepare_batch_query,
    "embed": prepare_text_embedding,
    "bag-of-words": prepare_bag_of_words,
    "classifier-train-linear": partial(prepare_fit, "Classifier", "medium.tsv"),
    "classifier-train-nb": partial(prepare_fit, "Classifier", "large.tsv", model="nb"),
    "classifier-predict-batch": prepare_batch_prediction,
    "classifier-predict-single": prepare_single_predictions,
    "classifier-train-gru": partial(
        prepare_fit, "Classifier", "small.tsv", model="gru", epochs=1, device="cpu"
    ),
    "autoencoder-train-vae": partial(
        prepare_fit, "Autoencoder", "images.npy", kind="vae", epochs=1, device="cpu"
    ),
}


def hash_arrays(*arrays: Any) -> str:
    """Hash results instead of model files, whose metadata changes between versions."""
    digest = hashlib.sha256()
    for array in map(np.asarray, arrays):
        digest.update(f"{array.dtype}{array.shape}".encode() + array.tobytes())
    return digest.hexdigest()[:16]


def hash_embedding(class_name: str, **parameters: Any) -> str:
    model = create_estimator(class_name, dim=32, **parameters)
    vectors = model.fit(INPUT_DIRECTORY / "seeded.txt").vectors
    return hash_arrays(list(vectors.words), vectors.matrix, vectors.embed(["unseen 한국말로"]))


def hash_warm_start() -> str:
    initial_model = create_estimator("Word2Vec", dim=32, epochs=1, max_vocab=300)
    initial_vectors = initial_model.fit(INPUT_DIRECTORY / "seeded.txt").vectors
    return hash_embedding("Word2Vec", epochs=2, init=initial_vectors)


def hash_classifier(**parameters: Any) -> str:
    classifier = create_estimator("Classifier", **parameters).fit(INPUT_DIRECTORY / "seeded.tsv")
    probabilities = classifier.predict_proba(read_lines("seeded.txt")[-100:])
    return hash_arrays(list(map(str, classifier.classes_)), probabilities)


def hash_autoencoder(kind: str, item_shape: tuple[int, ...]) -> str:
    items = np.random.default_rng(0).random((64, *item_shape), np.float32)
    labels = np.arange(len(items)) % 2 if kind == "cvae" else None
    model = create_estimator("Autoencoder", kind=kind, epochs=2, device="cpu").fit(items, labels)
    return hash_arrays(model.encode(items, labels), model.reconstruct(items, labels))


WINDOW_MODELS = {
    "skipgram": partial(hash_embedding, "Word2Vec"),
    "cbow": partial(hash_embedding, "Word2Vec", method="cbow"),
    "fasttext": partial(hash_embedding, "FastText", buckets=10_000),
    "fasttext-cbow": partial(hash_embedding, "FastText", buckets=10_000, cbow=True),
}

SEEDED_JOBS: dict[str, Callable[[], str]] = {
    **{
        f"train-{method}-{loss}": partial(hash_model, loss=loss, epochs=2)
        for method, hash_model in WINDOW_MODELS.items()
        for loss in ("negative", "hierarchical", "softmax")
    },
    "train-skipgram-phrases": partial(
        hash_embedding, "Word2Vec", epochs=2, phrases=True, phrase_threshold=0.2
    ),
    "train-skipgram-warm-start": hash_warm_start,
    "train-glove": partial(hash_embedding, "GloVe", epochs=2),
    "train-lsa": partial(hash_embedding, "LSA"),
    "train-ppmi": partial(hash_embedding, "PPMI"),
    **{
        f"classifier-train-{model}": partial(hash_classifier, model=model)
        for model in ("linear", "nb")
    },
    **{
        f"classifier-train-{model}": partial(hash_classifier, model=model, epochs=2, device="cpu")
        for model in ("rnn", "lstm", "gru", "transformer")
    },
    **{
        f"autoencoder-train-{kind}-{item_type}": partial(hash_autoencoder, kind, item_shape)
        for kind in ("ae", "vae", "cvae")
        for item_type, item_shape in {"images": (12, 12), "rows": (10,)}.items()
    },
}
