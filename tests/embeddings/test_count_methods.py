"""Tests of the count-based methods: GloVe, LSA and PPMI."""

import numpy as np
import pytest

from natmal import LSA, PPMI, GloVe, NatmalError, Vectors
from natmal.embeddings import ppmi
from natmal.features import cooccurrence

METHODS = [GloVe, LSA, PPMI]
TINY_CORPUS = ["the king rules the land", "the queen rules the land", "a dog barks", "a cat purrs"]


@pytest.fixture(scope="module")
def topic_corpus():
    """Most words of a line are of one of 20 topics. Word 3_7 is number 7 of topic 3."""
    rng, shape = np.random.default_rng(0), (3000, 20)
    line_topics, random_topics = rng.integers(20, size=(shape[0], 1)), rng.integers(20, size=shape)
    lines = np.where(rng.random(shape) < 0.8, line_topics, random_topics)
    return [[f"{topic}_{rng.integers(30)}" for topic in line] for line in lines]


@pytest.mark.parametrize("method", METHODS)
def test_neighbors_share_a_topic(method, topic_corpus):
    vectors = method(dim=20, seed=1).fit(topic_corpus).vectors
    for word, neighbors in zip(vectors.words, vectors.nearest(vectors.words, 3), strict=True):
        assert {other.split("_")[0] for other, _ in neighbors} == {word.split("_")[0]}


@pytest.mark.parametrize("method", METHODS)
def test_seeded_fit_is_independent_of_thread_count(method, topic_corpus, monkeypatch):
    monkeypatch.setattr(cooccurrence, "_PAIRS_PER_TILE", 5000)
    serial, parallel, other = (
        method(dim=9, seed=seed, threads=threads).fit(topic_corpus).vectors.matrix.tobytes()
        for seed, threads in [(1, 1), (1, 5), (2, 1)]
    )
    assert serial == parallel != other


@pytest.mark.parametrize("method", METHODS)
def test_train_command_accepts_dim_above_vocabulary_size(method, cli, tmp_path):
    corpus, output_path, name = (
        tmp_path / "corpus.txt",
        tmp_path / "out.safetensors",
        method.__name__.lower(),
    )
    corpus.write_text("\n".join(TINY_CORPUS * 5))
    assert cli("train", corpus, "-o", output_path, "--method", name, "--json").json["words"] == 10
    vectors = Vectors.load(output_path)
    assert (vectors.dim, vectors.settings["method"]) == (100, name)
    assert vectors.similarity("king", "rules") > vectors.similarity("king", "dog")
    error_text = cli("train", corpus, "-o", output_path, "--method", name, "--negative", 3).err
    assert "does not apply" in error_text


def test_help_names_methods_of_each_flag(cli):
    help_text = " ".join(cli("train", "--help").out.split())
    assert (
        f"[glove] the number of context words on each side (default: {GloVe.window})" in help_text
    )
    assert "--dim DIM the length of a vector (default: 100)" in help_text


@pytest.mark.parametrize("method", METHODS)
def test_fit_rejects_model_exceeding_memory(method):
    with pytest.raises(NatmalError, match="GB of memory"):
        method(dim=10**12, min_count=1).fit(TINY_CORPUS)


@pytest.mark.parametrize("method", [GloVe, PPMI])
def test_fit_rejects_one_word_per_line(method):
    with pytest.raises(NatmalError, match="No line has two words"):
        method(min_count=1).fit(["one", "two", "three"])


def test_glove_loss_decreases(topic_corpus):
    reported = []
    model = GloVe(dim=20, epochs=4).fit(
        topic_corpus, on_epoch=lambda *report: reported.append(report)
    )
    assert reported == list(enumerate(model.losses, 1))
    assert (np.diff(model.losses) < 0).tolist() == [True] * 3


def test_glove_is_bit_identical_with_spilled_counts(topic_corpus, monkeypatch):
    monkeypatch.setattr(cooccurrence, "SEGMENT_ID_COUNT", 10_000)
    models = [GloVe(dim=9, epochs=2, seed=1, memory=gb).fit(topic_corpus) for gb in (1, 2e-5, 0)]
    assert len({model.vectors.matrix.tobytes() for model in models}) == 1


def test_glove_fits_large_counts():
    lines = (np.random.default_rng(0).zipf(1.3, (4000, 50)) % 3).astype(str).tolist()
    assert GloVe(seed=1).fit(lines).losses[-1] < 0.1


def test_glove_is_stable_at_maximum_lr(topic_corpus):
    losses = GloVe(lr=1, seed=1).fit(topic_corpus).losses
    assert losses[-1] < losses[0] / 2
    with pytest.raises(NatmalError, match="--lr"):
        GloVe(lr=1.1).fit(TINY_CORPUS)


def test_glove_rejects_x_max_that_underflows_weights():
    assert GloVe(x_max=1e9, alpha=2, min_count=1).fit(TINY_CORPUS).losses[0] > 0
    with pytest.raises(NatmalError, match="--x-max"):
        GloVe(x_max=1e300).fit(TINY_CORPUS)


def test_ppmi_matches_formula(monkeypatch):
    monkeypatch.setattr(cooccurrence, "MAX_BLOCK_WORD_COUNT", 4)
    vectors = PPMI(dim=3, window=1, min_count=1).fit([*TINY_CORPUS, "alone"]).vectors
    counts = np.zeros((len(vectors),) * 2)
    for line in TINY_CORPUS:
        rows = vectors.indices(line.split())
        np.add.at(counts, (rows[1:], rows[:-1]), 1)
    counts += counts.T
    totals = counts.sum(axis=1)
    with np.errstate(all="ignore"):
        pmi = np.log(counts / totals[:, None] / (totals**0.75 / (totals**0.75).sum()))
    left, values, _ = np.linalg.svd(np.where(pmi > 0, pmi, 0))
    expected = left[:, :3] * values[:3] ** 0.5
    np.testing.assert_allclose(vectors.matrix @ vectors.matrix.T, expected @ expected.T, atol=1e-4)
    assert not vectors["alone"].any()


def test_ppmi_rejects_counts_exceeding_memory(monkeypatch):
    monkeypatch.setattr(ppmi, "get_memory_limit", lambda: 100)
    with pytest.raises(NatmalError, match="use GloVe"):
        PPMI(min_count=1).fit(TINY_CORPUS)


def test_ppmi_rejects_independent_words():
    with pytest.raises(NatmalError, match="by chance"):
        PPMI(window=1, min_count=1).fit(["a a", "b b", "a b", "b a"])
