import numpy as np
import pytest

from natmal import FastText, Vectors, Word2Vec
from natmal.errors import SettingError

MODELS = {
    "skipgram": (Word2Vec, {}),
    "cbow": (Word2Vec, {"method": "cbow"}),
    "hierarchical": (Word2Vec, {"loss": "hierarchical"}),
    "softmax": (Word2Vec, {"loss": "softmax"}),
    "fasttext": (FastText, {}),
}
TOPICS = ["apple", "river", "stone", "night"]


def create_corpus(word_numbers, line_count=800):
    """Each line takes its words from one topic: river7 is word 7 of the topic river."""
    word_ids = np.random.default_rng(len(word_numbers)).choice(word_numbers, size=(line_count, 12))
    return [
        [f"{TOPICS[index % 4]}{word_id}" for word_id in line] for index, line in enumerate(word_ids)
    ]


# In each topic, the new corpus lacks words 0 to 5 and adds words 12 to 15.
INITIAL_CORPUS = create_corpus(range(12))
NEW_CORPUS = create_corpus(range(6, 16))


def has_same_topic_neighbors(vectors, words):
    """Each word's 15 nearest are exactly the other words of its topic."""
    results = vectors.nearest(words, topn=15)
    return all(
        neighbor[:5] == word[:5]
        for word, neighbors in zip(words, results, strict=True)
        for neighbor, _ in neighbors
    )


@pytest.fixture(scope="module")
def initial_vectors():
    return Word2Vec(dim=20, epochs=3, seed=1).fit(INITIAL_CORPUS).vectors


@pytest.mark.parametrize("freeze", [False, True])
@pytest.mark.parametrize("name", MODELS)
def test_init_adds_new_words_and_keeps_absent_ones(name, freeze):
    model, parameters = MODELS[name]
    old = model(dim=20, epochs=3, seed=1, **parameters).fit(INITIAL_CORPUS).vectors
    initial_matrix = old.matrix.copy()
    new = model(init=old, freeze=freeze, epochs=3, seed=2, **parameters).fit(NEW_CORPUS).vectors

    assert set(new) == {f"{topic}{number}" for topic in TOPICS for number in range(16)}
    assert has_same_topic_neighbors(new, list(new))
    changed_words = {word for word in old if not np.array_equal(new[word], old[word])}
    assert changed_words == (set() if freeze else {word for word in old if int(word[5:]) >= 6})
    np.testing.assert_array_equal(old.matrix, initial_matrix)


@pytest.mark.parametrize("scale", [0.01, 1, 100])
def test_init_accepts_foreign_vectors_of_any_norm(initial_vectors, cli, tmp_path, scale):
    rotation, _ = np.linalg.qr(np.random.default_rng(0).normal(size=(20, 20)))
    Vectors(initial_vectors.words, initial_vectors.matrix @ rotation * scale).save(
        tmp_path / "old.bin"
    )
    (tmp_path / "new.txt").write_text("\n".join(map(" ".join, NEW_CORPUS)))
    files = [tmp_path / "new.txt", "--init", tmp_path / "old.bin", "-o", tmp_path / "new.bin"]
    assert "Added 16 words to 48, of which 24" in cli("train", *files, "--epochs=3", "--seed=1").err

    new = Vectors.load(tmp_path / "new.bin")
    assert list(new)[:48] == list(initial_vectors)
    assert has_same_topic_neighbors(new, list(new))
    norms = np.linalg.norm(new.matrix, axis=1)
    assert 0.2 < norms[48:].mean() / norms[:48].mean() < 2


def test_counts_are_summed_and_sorted(initial_vectors):
    new = Word2Vec(init=initial_vectors, epochs=1).fit(NEW_CORPUS).vectors
    tokens = [token for line in INITIAL_CORPUS + NEW_CORPUS for token in line]
    assert list(new.counts) == sorted(new.counts, reverse=True)
    assert list(new.counts) == [tokens.count(word) for word in new]


def test_initial_words_ignore_min_count(initial_vectors):
    lines = [["pear", f"apple{number}"] for number in range(12)]
    new = (
        Word2Vec(init=initial_vectors, sample=0, seed=1)
        .fit([*lines, *INITIAL_CORPUS[1:40:4], *INITIAL_CORPUS[2:40:4]])
        .vectors
    )
    assert new.most_similar("pear")[0][0].startswith("apple")


def test_init_provides_tokenizer_and_parameters(cli, tmp_path):
    old, new, model = tmp_path / "old.txt", tmp_path / "new.txt", tmp_path / "model.safetensors"
    old.write_text("Item-A Item-B the Item-C\n" * 30)
    new.write_text("Item-A the Item-D Item-C\n" * 30)
    (tmp_path / "stop.txt").write_text("the\n")
    flags = ["--method", "cbow", "--dim", 6, "--window", 9, "--tokenizer", "space"]
    cli("train", old, "-o", model, *flags, "--stop-words", tmp_path / "stop.txt")
    assert cli("train", new, "--init", model, "-o", model).status == 0

    vectors = Vectors.load(model)
    assert set(vectors) == {"Item-A", "Item-B", "Item-C", "Item-D"}
    assert [vectors.settings[name] for name in ("method", "dim", "window")] == ["cbow", 6, 9]


def test_init_provides_phrases():
    lines = [f"w{index} new york w{index * 7 % 50}" for index in range(50)]
    old = Word2Vec(dim=4, phrases=True, min_count=2, epochs=1).fit(lines).vectors
    assert "new_york" in old
    new = Word2Vec(init=old, epochs=1, sample=0).fit(["to New York", "w1 to w2"]).vectors
    assert new.counts[new.key_to_index["new_york"]] == 51


def test_lowercase_words_start_from_capitalized_keys(initial_vectors):
    cased = Vectors([word.title() for word in initial_vectors], initial_vectors.matrix)
    new = Word2Vec(init=cased, freeze=True, epochs=1).fit(map(" ".join, NEW_CORPUS)).vectors
    np.testing.assert_array_equal(new["apple7"], cased["Apple7"])
    assert set(cased) < set(new)


def test_frozen_fasttext_keeps_unseen_word_vectors(tmp_path):
    FastText(dim=20, epochs=3, seed=1).fit(INITIAL_CORPUS).vectors.save(
        tmp_path / "old.safetensors"
    )
    old = Vectors.load(tmp_path / "old.safetensors")
    lines = [[*line, "돌멩이"] if line[0] < "b" else line for line in NEW_CORPUS]
    FastText(init=old, freeze=True, epochs=3, seed=1).fit(lines).save(tmp_path / "new.safetensors")
    new = Vectors.load(tmp_path / "new.safetensors")
    np.testing.assert_allclose(new["rivers"], old["rivers"], atol=1e-6)
    assert new.most_similar("돌멩이가")[0][0] == "돌멩이"


def test_fasttext_accepts_init_without_ngrams(initial_vectors):
    new = FastText(init=initial_vectors, epochs=3, seed=1).fit(NEW_CORPUS).vectors
    assert has_same_topic_neighbors(new, list(new))
    assert new.most_similar("riverbed")[0][0].startswith("river")


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"dim": 100}, r"dim .*is 100, but .* have dim=20"),
        ({"tokenizer": "words"}, r"with the space tokenizer .* Omit tokenizer"),
        ({"init": None, "freeze": True}, r"freeze .*needs init"),
    ],
)
def test_parameters_conflicting_with_init_are_rejected(initial_vectors, parameters, message):
    with pytest.raises(SettingError, match=message):
        Word2Vec(**{"init": initial_vectors} | parameters).fit(["apple1 apple2"] * 9)
