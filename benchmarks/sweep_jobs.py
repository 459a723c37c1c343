"""Jobs of sweep.py: for each, natmal's Python task, its command, and the peer's task."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import sweep_fasttext as fasttext
import sweep_gensim as gensim
import sweep_inputs as inputs
import sweep_kiwi as kiwi
import sweep_natmal as natmal
import sweep_queries as queries
import sweep_sklearn as sklearn
from sweep_inputs import (
    GENSIM_COPIES,
    IMAGES,
    KOREAN_TEXT,
    LINEAR_MODEL,
    RAW_TEXT,
    REVIEWS,
    TALL_VECTORS,
    VAE_MODEL,
    WIDE_VECTORS,
    WIKI_VECTORS,
    File,
)

TOOL_NAMES = {
    natmal.__name__: "natmal",
    gensim.__name__: "gensim",
    fasttext.__name__: "fastText",
    kiwi.__name__: "Kiwi",
    sklearn.__name__: "scikit-learn",
}
OUTPUT, PEER_OUTPUT = File("output.safetensors"), File("output.pickle")
TEXT_OUTPUT, BINARY_OUTPUT = File("output.vec"), File("output.bin")
PNG_OUTPUT, HTML_OUTPUT = File("output.png"), File("output.html")


@dataclass(frozen=True, eq=False)
class Task:
    """`function(*args, **kwargs)` does the setup and returns the timed call.

    Each File in `args` is replaced by its path.
    """

    function: Callable[..., Callable[[], object]]
    args: Sequence[Any]
    kwargs: dict[str, Any] = field(default_factory=dict)
    is_slow: bool = False  # A slow task is skipped at the large size.
    script_includes_setup: bool = True


@dataclass(frozen=True)
class Job:
    name: str
    task: Task | None = None
    command: Sequence[object] = ()
    peer: Task | None = None


def create_task(function, *args, **kwargs):
    return Task(function, args, kwargs)


def create_slow_task(function, *args, **kwargs):
    return Task(function, args, kwargs, is_slow=True)


def format_flags(parameters):
    flags = {f"--{name.replace('_', '-')}": value for name, value in parameters.items()}
    return [argument for flag in flags.items() for argument in flag]


def create_embedding_job(name, corpus, class_name, peer=None, **parameters):
    task = create_task(natmal.prepare_training, class_name, corpus, OUTPUT, **parameters)
    flags = format_flags({"method": class_name.lower()} | parameters)
    return Job(name, task, ["train", corpus, "-o", OUTPUT, *flags], peer)


def create_word2vec_job(name, corpus, gensim_reader, **parameters):
    """gensim gets the same parameters under its own names."""
    parameters = {"method": "skipgram", "epochs": 5, "sample": 0.001, "min_count": 2} | parameters
    keywords = {"vector_size" if key == "dim" else key: value for key, value in parameters.items()}
    keywords.pop("tokenizer", None)
    keywords["sg"] = int(keywords.pop("method") == "skipgram")
    peer = create_slow_task(gensim.prepare_word2vec, corpus, PEER_OUTPUT, gensim_reader, **keywords)
    return create_embedding_job(name, corpus, "Word2Vec", peer, **parameters)


def create_query_job(name, query, word_count, warms_up=False):
    arguments = query.__name__, word_count, warms_up
    task = create_task(natmal.prepare_query, WIKI_VECTORS, *arguments)
    peer = create_task(gensim.prepare_query, GENSIM_COPIES[WIKI_VECTORS], *arguments)
    return Job(name, task, peer=peer)


def create_repeated_query_job(name, query, call_count=1000):
    """Return a job of many small calls on a model whose caches are filled."""
    return create_query_job(f"`{name}`, {call_count:,} times", query, call_count, warms_up=True)


def create_unseen_words_job(name, query, peer_query):
    words = inputs.UNSEEN_WORDS
    task = create_task(natmal.prepare_unseen_query, inputs.FASTTEXT_MODEL, query.__name__, words)
    peer = create_task(
        fasttext.prepare_unseen_query, inputs.FASTTEXT_BINARY, peer_query.__name__, words
    )
    return Job(name, task, peer=peer)


def create_loading_job(name, file, peer):
    return Job(name, create_task(natmal.prepare_loading, file), ["info", file], peer)


def create_saving_job(name, output, binary):
    peer_arguments = GENSIM_COPIES[WIDE_VECTORS], output, binary
    return Job(
        name,
        create_task(natmal.prepare_saving, WIDE_VECTORS, output),
        ["convert", WIDE_VECTORS, output],
        Task(gensim.prepare_saving, peer_arguments, is_slow=not binary),
    )


def create_classifier_job(name, table, model):
    return Job(
        name,
        create_task(natmal.prepare_training, "Classifier", table, OUTPUT, model=model),
        ["classify", "train", table, "--model", model, "-o", OUTPUT],
        Task(sklearn.prepare_training, [model, table, PEER_OUTPUT], is_slow=model == "linear"),
    )


def create_autoencoder_job(method_name, output, *data):
    return Job(
        f"`Autoencoder.{method_name}`",
        create_task(natmal.prepare_autoencoder_call, VAE_MODEL, method_name, *data),
        ["autoencoder", method_name, VAE_MODEL, *data, "-o", output],
    )


PARTS = {
    "word2vec": [
        create_word2vec_job("Skip-gram, raw text", RAW_TEXT, "tokens"),
        create_word2vec_job("Skip-gram, Korean", KOREAN_TEXT, "tokens"),
        create_word2vec_job(
            "Skip-gram, uniform item ids",
            inputs.ITEM_IDS,
            "corpus_file",
            tokenizer="space",
            epochs=2,
        ),
        create_word2vec_job("CBOW, one line", inputs.SINGLE_LINE, "lines", method="cbow"),
        create_word2vec_job(
            "CBOW, three-word lines",
            inputs.THREE_WORD_LINES,
            "corpus_file",
            method="cbow",
            epochs=2,
        ),
        create_word2vec_job("CBOW, dim 300", RAW_TEXT, "tokens", method="cbow", dim=300),
        create_word2vec_job(
            "CBOW, 200,000 words",
            inputs.DISTINCT_WORDS,
            "corpus_file",
            method="cbow",
            min_count=1,
            epochs=1,
            dim=50,
        ),
    ],
    "methods": [
        create_embedding_job(
            "fastText, Korean",
            KOREAN_TEXT,
            "FastText",
            create_slow_task(
                gensim.prepare_fasttext,
                KOREAN_TEXT,
                PEER_OUTPUT,
                sg=1,
                epochs=1,
                sample=1e-4,
                min_count=2,
                bucket=200_000,
            ),
            epochs=1,
            min_count=2,
            buckets=200_000,
        ),
        create_embedding_job("GloVe, raw text", RAW_TEXT, "GloVe", epochs=5, min_count=2),
        create_embedding_job("PPMI, raw text", RAW_TEXT, "PPMI", min_count=2),
        create_embedding_job(
            "LSA, raw text",
            RAW_TEXT,
            "LSA",
            create_slow_task(sklearn.prepare_lsa, RAW_TEXT),
            min_count=2,
        ),
        Job(
            "`LSA.transform`, `topics`",
            create_task(natmal.prepare_lsa_transform, inputs.LSA_MODEL, RAW_TEXT),
            ["topics", inputs.LSA_MODEL, RAW_TEXT, "-o", OUTPUT],
        ),
        Job(
            "`predict_word`",
            create_task(natmal.prepare_word_prediction, RAW_TEXT),
            peer=create_slow_task(gensim.prepare_word_prediction, RAW_TEXT),
        ),
        Job("`demo`", command=["demo", RAW_TEXT]),
    ],
    "text": [
        Job(
            "`tokenize`, raw text",
            create_task(natmal.prepare_tokenization, RAW_TEXT),
            ["tokenize", RAW_TEXT],
            create_slow_task(gensim.prepare_tokenization, RAW_TEXT),
        ),
        Job(
            "`tokenize`, Kiwi",
            command=["tokenize", inputs.SHORT_KOREAN_TEXT, "--tokenizer", "kiwi"],
            peer=create_slow_task(kiwi.prepare_tokenization, inputs.SHORT_KOREAN_TEXT),
        ),
        Job(
            "`Vocabulary.read`, Korean",
            create_task(natmal.prepare_vocabulary_reading, KOREAN_TEXT),
            peer=create_slow_task(gensim.prepare_vocabulary_reading, KOREAN_TEXT),
        ),
        Job(
            "`Vocabulary.encode`",
            create_task(natmal.prepare_encoding, RAW_TEXT),
            peer=create_slow_task(gensim.prepare_encoding, RAW_TEXT),
        ),
        Job(
            "`BagOfWords`, three-word lines",
            create_task(natmal.prepare_counting, inputs.THREE_WORD_LINES),
            peer=create_slow_task(sklearn.prepare_counting, inputs.THREE_WORD_LINES),
        ),
        Job(
            "`BagOfWords`, TF-IDF of one line",
            create_task(natmal.prepare_tfidf, inputs.SINGLE_LINE),
            peer=create_slow_task(sklearn.prepare_tfidf, inputs.SINGLE_LINE),
        ),
        Job(
            "`BagOfWords.transform`, 200 single texts",
            create_task(natmal.prepare_single_transforms, RAW_TEXT),
            peer=create_slow_task(sklearn.prepare_single_transforms, RAW_TEXT),
        ),
    ],
    "queries": [
        create_repeated_query_job("vectors[word]", queries.get_each_vector),
        create_repeated_query_job("word in vectors", queries.check_membership),
        create_repeated_query_job("similarity", queries.compute_similarities),
        create_repeated_query_job("doesnt_match", queries.find_outliers),
        create_repeated_query_job("most_similar", queries.find_each_neighbors, 100),
        create_repeated_query_job("most_similar_cosmul", queries.find_cosmul_neighbors, 10),
        create_query_job("`vectors[words]`", queries.get_vectors, 1000),
        create_query_job("First 50 queries", queries.find_each_neighbors, 50),
        # Memory mapping saves gensim from reading the matrix but slows each of its small calls,
        # so it is used only for the 200,000 words.
        Job(
            "First query, 200,000 words",
            create_task(natmal.prepare_first_query, TALL_VECTORS, "wff"),
            ["similar", TALL_VECTORS, "wff"],
            create_task(gensim.prepare_first_query, GENSIM_COPIES[TALL_VECTORS], "wff"),
        ),
        Job(
            "`nearest`, 200,000 words",
            create_task(
                natmal.prepare_query, TALL_VECTORS, queries.find_batch_neighbors.__name__, 20
            ),
            peer=create_task(
                gensim.prepare_query,
                GENSIM_COPIES[TALL_VECTORS],
                queries.find_each_neighbors.__name__,
                20,
                mmap="r",
            ),
        ),
        Job(
            "`evaluate`",
            create_task(natmal.prepare_evaluation, WIKI_VECTORS),
            ["eval", WIKI_VECTORS],
            create_slow_task(gensim.prepare_evaluation, GENSIM_COPIES[WIKI_VECTORS]),
        ),
        Job(
            "`embed`, raw text",
            create_task(natmal.prepare_embedding, WIKI_VECTORS, RAW_TEXT),
            peer=create_slow_task(gensim.prepare_embedding, GENSIM_COPIES[WIKI_VECTORS], RAW_TEXT),
        ),
        Job(
            "`embed`, 200 single texts",
            create_task(natmal.prepare_single_embeddings, WIKI_VECTORS, RAW_TEXT),
            peer=create_slow_task(
                gensim.prepare_single_embeddings, GENSIM_COPIES[WIKI_VECTORS], RAW_TEXT
            ),
        ),
        create_unseen_words_job(
            "Unseen words, one by one", queries.get_each_vector, queries.get_each_vector
        ),
        create_unseen_words_job(
            "Unseen words, in a list", queries.get_vectors, queries.get_stacked_vectors
        ),
    ],
    "files": [
        create_loading_job(
            "`load`, `info`, 200,000 words",
            TALL_VECTORS,
            create_task(gensim.prepare_loading, GENSIM_COPIES[TALL_VECTORS]),
        ),
        create_loading_job(
            "`load`, text of dim 300",
            inputs.WIDE_TEXT,
            create_slow_task(gensim.prepare_word2vec_loading, inputs.WIDE_TEXT, binary=False),
        ),
        create_loading_job(
            "`load`, binary of dim 300",
            inputs.WIDE_BINARY,
            create_task(gensim.prepare_word2vec_loading, inputs.WIDE_BINARY, binary=True),
        ),
        create_loading_job(
            "`load`, fastText's .bin",
            inputs.FASTTEXT_BINARY,
            create_task(fasttext.prepare_loading, inputs.FASTTEXT_BINARY),
        ),
        create_saving_job("`save`, `convert` to text", TEXT_OUTPUT, binary=False),
        create_saving_job("`save`, `convert` to binary", BINARY_OUTPUT, binary=True),
        Job(
            "`Vectors(words, matrix)`",
            create_task(natmal.prepare_construction, TALL_VECTORS),
            peer=create_slow_task(gensim.prepare_construction, GENSIM_COPIES[TALL_VECTORS]),
        ),
        Job(
            "`align`, dim 300",
            create_task(natmal.prepare_alignment, WIDE_VECTORS),
            ["align", WIDE_VECTORS, WIDE_VECTORS, "-o", OUTPUT],
            create_task(gensim.prepare_alignment, GENSIM_COPIES[WIDE_VECTORS]),
        ),
    ],
    "classify": [
        create_classifier_job("`linear`, Korean reviews", REVIEWS, "linear"),
        create_classifier_job("`linear`, 200 classes", inputs.MANY_CLASSES, "linear"),
        create_classifier_job("`nb`, Korean reviews", REVIEWS, "nb"),
        create_classifier_job("`nb`, 200 classes", inputs.MANY_CLASSES, "nb"),
        Job(
            "`predict`",
            create_task(natmal.prepare_classification, LINEAR_MODEL, "predict_proba", REVIEWS),
            ["classify", "predict", LINEAR_MODEL, REVIEWS],
            # The setup fits the pipeline, which a prediction script would not do.
            Task(sklearn.prepare_prediction, [REVIEWS], is_slow=True, script_includes_setup=False),
        ),
        Job(
            "`test`",
            create_task(natmal.prepare_classifier_test, LINEAR_MODEL, REVIEWS),
            ["classify", "test", LINEAR_MODEL, REVIEWS],
        ),
        Job(
            "`explain`",
            create_task(natmal.prepare_classification, LINEAR_MODEL, "explain", REVIEWS),
            ["classify", "predict", LINEAR_MODEL, REVIEWS, "--explain"],
        ),
    ],
    "views": [
        Job(
            "`plot_words`",
            create_task(natmal.prepare_word_plot, WIKI_VECTORS, PNG_OUTPUT),
            ["plot", WIKI_VECTORS, "war", "city", "-o", PNG_OUTPUT],
        ),
        Job(
            "The four other plots",
            create_task(
                natmal.prepare_other_plots, WIKI_VECTORS, LINEAR_MODEL, REVIEWS, PNG_OUTPUT
            ),
        ),
        Job(
            "`explore`",
            create_task(natmal.prepare_explorer, inputs.EXPLORER_VECTORS, HTML_OUTPUT),
            ["explore", inputs.EXPLORER_VECTORS, "-o", HTML_OUTPUT],
        ),
        Job(
            "`Thesaurus`",
            create_task(natmal.prepare_thesaurus_lookups, WIKI_VECTORS),
            ["thesaurus", "good", "--vectors", WIKI_VECTORS],
        ),
        Job(
            "`refine`",
            create_task(natmal.prepare_refinement, WIKI_VECTORS),
            ["refine", WIKI_VECTORS, "--wordnet", "-o", OUTPUT],
        ),
    ],
    "neural": [
        Job(
            "`gru`, one epoch",
            create_task(
                natmal.prepare_training, "Classifier", inputs.REVIEW_SUBSET, model="gru", epochs=1
            ),
            ["classify", "train", inputs.REVIEW_SUBSET, "--model=gru", "--epochs=1", "-o", OUTPUT],
        ),
        Job(
            "`gru`, `predict`",
            create_task(natmal.prepare_file_prediction, inputs.GRU_MODEL, inputs.REVIEW_SUBSET),
        ),
        Job(
            "`embedding_layer`", create_task(natmal.prepare_embedding_layer, WIKI_VECTORS, RAW_TEXT)
        ),
        Job(
            "`Autoencoder.fit`, one epoch",
            create_task(natmal.prepare_training, "Autoencoder", IMAGES, kind="vae", epochs=1),
            ["autoencoder", "train", IMAGES, "--kind", "vae", "--epochs", 1, "-o", OUTPUT],
        ),
        create_autoencoder_job("encode", OUTPUT, IMAGES),
        create_autoencoder_job("sample", PNG_OUTPUT),
        create_autoencoder_job("interpolate", PNG_OUTPUT, IMAGES),
    ],
}
