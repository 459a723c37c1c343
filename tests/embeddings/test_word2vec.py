import math

import numpy as np
import pytest

from natmal import Vectors, Word2Vec
from natmal.errors import NotFittedError, SettingError, TrainingError, UnknownWordError

METHODS = ["skipgram", "cbow"]
LOSSES = ["negative", "hierarchical", "softmax"]


def create_topic_corpus(line_count=600, line_length=12, word_count=10, topic_count=4):
    """Each line takes its words from one topic: t2w7 is word 7 of topic 2."""
    word_ids = np.random.default_rng(0).integers(word_count, size=(line_count, line_length))
    return [
        [f"t{index % topic_count}w{word_id}" for word_id in line]
        for index, line in enumerate(word_ids)
    ]


def compute_topic_accuracy(vectors):
    nearest = vectors.nearest(vectors.words, topn=3)
    return np.mean(
        [
            neighbor[:2] == word[:2]
            for word, neighbors in zip(vectors, nearest, strict=True)
            for neighbor, _ in neighbors
        ]
    )


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("method", METHODS)
def test_fit_makes_words_of_one_topic_neighbors(method, loss):
    model = Word2Vec(method=method, loss=loss, dim=20, epochs=3, seed=1).fit(create_topic_corpus())
    assert compute_topic_accuracy(model.vectors) == 1
    assert model.losses[-1] < model.losses[0]


@pytest.mark.parametrize("threads", [2, 8])
@pytest.mark.parametrize("loss", LOSSES[:2])
@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("seed", [1, None])
def test_multithreaded_fit_matches_single_thread_quality(
    tmp_path, monkeypatch, seed, method, loss, threads
):
    monkeypatch.setattr("natmal.embeddings.training.scheduler._MIN_ROUND_COUNT", 1)
    corpus = tmp_path / "topics.txt"
    corpus.write_text(
        "\n".join(map(" ".join, create_topic_corpus(3000, word_count=50, topic_count=8) * 16))
    )
    serial, parallel = (
        Word2Vec(method=method, loss=loss, dim=20, epochs=2, threads=count, seed=seed).fit(corpus)
        for count in (1, threads)
    )
    assert compute_topic_accuracy(parallel.vectors) > max(
        0.95, compute_topic_accuracy(serial.vectors) - 0.02
    )
    assert parallel.losses[-1] == pytest.approx(serial.losses[-1], rel=0.05)


@pytest.mark.parametrize("method", METHODS)
def test_fit_is_stable_with_small_vocabulary_and_wide_window(method):
    lines = create_topic_corpus(200, line_length=100, word_count=5, topic_count=2)
    model = Word2Vec(method=method, window=50, negative=30, epochs=2, seed=1).fit(lines)
    assert abs(model.vectors.matrix).max() < 2
    assert model.predict_context("t0w0", topn=1)[0][0].startswith("t0")


@pytest.mark.parametrize(
    ("loss", "decision_count"), [("hierarchical", 5), ("softmax", 5), ("negative", 6 - 5 / 32)]
)
def test_losses_are_means_over_predictions(loss, decision_count):
    """Before training, each binary decision has a loss of ln 2. 1 in 32 negatives is the target."""
    lines = [[f"w{(index + k) % 32}" for k in range(32)] for index in range(100)]
    model = Word2Vec(loss=loss, lr=1e-9, epochs=1, seed=1).fit(lines)
    assert model.losses == pytest.approx([decision_count * math.log(2)], rel=0.005)


@pytest.mark.parametrize("method", METHODS)
def test_fit_is_stable_with_many_negative_samples(method):
    model = Word2Vec(method=method, dim=20, negative=1000, epochs=3, seed=1).fit(
        create_topic_corpus(word_count=50)
    )
    assert model.losses[-1] < 10
    assert compute_topic_accuracy(model.vectors) > 0.9


def test_on_epoch_receives_each_loss():
    callback_arguments = []
    model = Word2Vec(epochs=3).fit(
        create_topic_corpus(), on_epoch=lambda *report: callback_arguments.append(report)
    )
    assert callback_arguments == list(enumerate(model.losses, 1))
    assert len(callback_arguments) == 3


@pytest.mark.parametrize("method", METHODS)
def test_seed_makes_fit_bit_identical(method):
    first, repeated, reseeded = (
        Word2Vec(method=method, epochs=2, threads=1, seed=seed)
        .fit(create_topic_corpus())
        .vectors.matrix
        for seed in (7, 7, 8)
    )
    assert first.tobytes() == repeated.tobytes() != reseeded.tobytes()


def test_fit_accepts_generator():
    from_list, from_generator = (
        Word2Vec(epochs=2, seed=1).fit(lines).vectors
        for lines in (create_topic_corpus(), iter(create_topic_corpus()))
    )
    np.testing.assert_array_equal(from_list.matrix, from_generator.matrix)


def test_fit_trains_end_of_long_line():
    line = [word for line in create_topic_corpus(20_000, topic_count=1) for word in line]
    line += ["salt", "pepper"] * 200
    model = Word2Vec(dim=16, epochs=2, seed=1).fit([line])
    assert {word for word, _ in model.predict_context("salt", topn=2)} == {"salt", "pepper"}


@pytest.mark.parametrize("dim", [1, 17, 300])
def test_fit_supports_any_dim(dim):
    assert Word2Vec(dim=dim, epochs=1).fit(create_topic_corpus()).vectors.matrix.shape == (40, dim)


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("method", METHODS)
def test_predict_context_matches_corpus_probabilities(method, loss):
    lines = [["a", "x"]] * 3 + [["a", "y"]] + [[f"b{k}", f"c{k}"] for k in range(8)]
    model = Word2Vec(method=method, loss=loss, dim=16, epochs=5, sample=0, seed=1).fit(lines * 200)
    probabilities = dict(model.predict_context("a", topn=100))
    assert sum(probabilities.values()) == pytest.approx(1)
    assert (probabilities["x"], probabilities["y"]) == pytest.approx((0.75, 0.25), abs=0.06)


@pytest.mark.parametrize("method", METHODS)
def test_predict_word_uses_left_and_right_context(method):
    lines = ["fat cat sat", "fat dog ran", "old hen sat", "old fox ran"] * 200
    model = Word2Vec(method=method, window=1, sample=0, epochs=10, seed=1).fit(lines)
    assert model.predict_word(["fat", "ran"])[0][0] == "dog"
    assert model.predict_word("Old, sat!")[0][0] == "hen"
    with pytest.raises(UnknownWordError, match="fatt"):
        model.predict_word(["fatt", "ran"])


def test_saved_file_records_resolved_parameters(tmp_path):
    model = Word2Vec(method="cbow", dim=np.int64(8), lr=np.float32(0.5**4), seed=3).fit(
        create_topic_corpus()
    )
    model.vectors.save(tmp_path / "model.safetensors")
    parameters = Vectors.load(tmp_path / "model.safetensors").settings
    expected = {"method": "cbow", "dim": 8, "lr": 0.0625, "epochs": 50, "sample": 1 / 40, "seed": 3}
    assert expected.items() <= parameters.items()
    assert parameters["losses"] == model.losses


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("method", METHODS)
def test_divergence_error_names_lr(method, loss):
    with pytest.raises(TrainingError, match=r"diverged.*--lr"):
        Word2Vec(method=method, loss=loss, lr=100, seed=1).fit(create_topic_corpus())


@pytest.mark.parametrize(
    "parameters",
    [
        *(
            {name: value}
            for name in ("dim", "window", "epochs", "negative", "lr")
            for value in (0, -1)
        ),
        {"dim": 2.5},
        {"threads": 0},
        {"lr": math.nan},
        {"sample": -0.1},
        {"method": "glove"},
        {"negative": 3, "loss": "hierarchical"},
    ],
    ids=str,
)
def test_invalid_parameter_error_names_flag(parameters):
    with pytest.raises(SettingError, match=f"--{next(iter(parameters))}"):
        Word2Vec(**parameters).fit([])


def test_memory_error_reports_model_size():
    with pytest.raises(TrainingError, match=r"40 words .* need about [\d,.]+ GB"):
        Word2Vec(dim=10**11).fit(create_topic_corpus())


def test_slow_softmax_error_suggests_other_losses():
    with pytest.raises(SettingError, match=r"days.*negative or hierarchical"):
        Word2Vec(loss="softmax", epochs=10**9).fit(create_topic_corpus())


@pytest.mark.parametrize(
    ("lines", "cause"), [(["a", "b"] * 9, "No line has two words"), (["a a"] * 9, "Only one word")]
)
def test_fit_rejects_corpus_without_word_pairs(lines, cause):
    with pytest.raises(TrainingError, match=cause):
        Word2Vec().fit(lines)


def test_predict_context_requires_fit():
    with pytest.raises(NotFittedError, match="fit"):
        Word2Vec().predict_context("cat")


def test_gensim_style_calls_are_translated(tmp_path):
    with pytest.raises(SettingError, match=r"(?s)\.fit\(corpus\).*vector_size: use dim.*window"):
        Word2Vec(create_topic_corpus(), vector_size=10, windw=2)
    model = Word2Vec(dim=10, epochs=1).fit(create_topic_corpus())
    assert model.wv.index_to_key == model.vectors.words
    assert model.wv.vectors.shape == (40, model.wv.vector_size) == (40, 10)
    model.save(tmp_path / "topics.model")
    np.testing.assert_array_equal(Vectors.load(tmp_path / "topics.model").matrix, model.wv.vectors)
