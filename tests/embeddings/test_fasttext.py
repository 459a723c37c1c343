from collections import Counter

import numpy as np
import pytest

from natmal import FastText, Vectors
from natmal.embeddings.training.subword_layout import build_subword_layout
from natmal.errors import SettingError
from natmal.text.vocabulary import Vocabulary
from natmal.vectors.storage.subword_hashing import NgramHasher

ENGLISH = [
    ["river", "water", "stream", "fishing", "bridge"],
    ["market", "money", "trader", "selling", "profit"],
]
KOREAN = [["강물", "호수", "바다", "낚시", "물결"], ["시장", "은행", "거래", "주식", "환율"]]
PRODUCTS = [[f"product_00000{number}" for number in range(first, first + 5)] for first in (0, 5)]


def create_corpus(topics, line_count=200, line_length=12):
    """Each line has words of one topic."""
    rng = np.random.default_rng(0)
    return [" ".join(rng.choice(topics[line % 2], line_length)) for line in range(line_count)]


def assert_topics_are_separated(vectors, topics):
    for topic, other_topic in (topics, topics[::-1]):
        for word in topic:
            max_cross_similarity = max(
                vectors.similarity(word, other_word) for other_word in other_topic
            )
            assert (
                min(vectors.similarity(word, topic_word) for topic_word in topic)
                > max_cross_similarity
            )


@pytest.mark.parametrize("cbow", [False, True])
@pytest.mark.parametrize("loss", ["negative", "hierarchical", "softmax"])
def test_misspelled_words_are_near_their_topic(loss, cbow):
    model = FastText(dim=16, epochs=3, loss=loss, cbow=cbow, seed=0).fit(create_corpus(ENGLISH))
    assert model.losses[-1] < model.losses[0]
    assert_topics_are_separated(model.vectors, [[*ENGLISH[0], "rivver"], [*ENGLISH[1], "Markets"]])
    assert model.predict_word(["rivers", "streams"], 1)[0][0] in ENGLISH[0]


@pytest.mark.parametrize("cbow", [False, True])
@pytest.mark.parametrize("loss", ["negative", "hierarchical"])
@pytest.mark.parametrize("topics", [ENGLISH, PRODUCTS])
def test_fit_is_stable_with_small_vocabulary_and_wide_window(topics, loss, cbow):
    model = FastText(dim=16, window=50, epochs=2, loss=loss, cbow=cbow, seed=0, threads=2)
    vectors = model.fit(create_corpus(topics, 700, 200)).vectors
    assert np.linalg.norm(vectors.matrix, axis=1).max() < 10
    # The optima are about 1.9 and 1.6.
    assert model.losses[-1] < (2.1 if loss == "negative" else 1.7)
    for topic in topics:
        assert {word for word, _ in model.predict_word(topic * 10, 5)} == set(topic)


def test_jamo_ngrams_match_word_with_no_correct_syllable():
    vectors = FastText(dim=16, seed=0).fit(create_corpus(KOREAN)).vectors
    assert vectors.settings["hangul"] == "jamo"
    assert_topics_are_separated(vectors, [[*KOREAN[0], "낙신"], [*KOREAN[1], "홧윤"]])


def test_seed_makes_fit_bit_identical():
    first, second = (
        FastText(dim=8, seed=3, threads=1).fit(create_corpus(ENGLISH)).vectors for _ in range(2)
    )
    assert np.array_equal(first[["river", "rivers"]], second[["river", "rivers"]])


@pytest.mark.parametrize(
    ("topics", "parameters", "expected"),
    [
        (ENGLISH, {}, NgramHasher(3, 6, 2_000_000)),
        (ENGLISH, {"max_n": 2, "buckets": 7}, NgramHasher(2, 2, 7)),
        (ENGLISH, {"min_n": 30}, NgramHasher(30, 30, 2_000_000)),
        (KOREAN, {}, NgramHasher(3, 6, 2_000_000, jamo=True)),
        (KOREAN, {"hangul": "syllables"}, NgramHasher(1, 4, 2_000_000)),
    ],
)
def test_default_ngrams_depend_on_script(topics, parameters, expected):
    vectors = FastText(dim=4, epochs=1, **parameters).fit(create_corpus(topics)).vectors
    assert vectors.subwords.ngrams == expected


def test_rare_korean_word_does_not_select_jamo(tmp_path):
    vectors = (
        FastText(dim=4, epochs=1, buckets=99)
        .fit(create_corpus(ENGLISH) + ["서울 river"] * 5)
        .vectors
    )
    vectors.save(tmp_path / "model.bin", "fasttext")
    assert "서울" in Vectors.load(tmp_path / "model.bin")


def test_min_n_above_max_n_is_rejected():
    with pytest.raises(SettingError, match="--min-n"):
        FastText(min_n=5, max_n=4).fit([])


@pytest.mark.parametrize("buckets", [3, 50, 100_000])
def test_subword_layout_gives_mean_of_ngrams(buckets):
    words = ["a", "aaaaaaaa", "walk", "walked", "talked", "</s>"]
    vocabulary, ngrams = Vocabulary(words, np.array([9, 7, 5, 5, 3, 2])), NgramHasher(3, 4, buckets)
    (starts, rows, weights), used_buckets, bucket_rows, _ = build_subword_layout(vocabulary, ngrams)
    row_by_bucket, features = dict(zip(used_buckets, bucket_rows, strict=True)), {}
    for word, start, stop in zip(words, starts, starts[1:], strict=False):
        word_buckets = ngrams.hash_words([word])[0]
        multiplicities = Counter(
            dict(
                zip(
                    rows[start:stop],
                    np.rint(weights[start:stop] * (len(word_buckets) + 1)),
                    strict=True,
                )
            )
        )
        multiplicities.subtract(map(row_by_bucket.get, word_buckets))
        ((word_row, word_multiplicity),) = [
            (row, remainder) for row, remainder in multiplicities.items() if remainder
        ]
        assert word_multiplicity == 1
        features["word", word] = word_row, {word}
        for bucket in word_buckets:
            features.setdefault(bucket, (row_by_bucket[bucket], set()))[1].add(word)
    # Only features of exactly the same words share a row.
    assert (
        len({(row, frozenset(feature_words)) for row, feature_words in features.values()})
        == rows.max() + 1
    )
    assert (np.diff(np.bincount(rows, vocabulary.counts.repeat(np.diff(starts)))) <= 0).all()


@pytest.fixture
def run_train(cli, tmp_path):
    def run_command(topics, output, *flags):
        (tmp_path / "corpus.txt").write_text("\n".join(create_corpus(topics)))
        paths = [tmp_path / "corpus.txt", "-o", tmp_path / output]
        return cli("train", *paths, "--method", "fasttext", "--epochs", 2, *flags)

    return run_command


def test_small_corpus_gives_small_file_with_subwords(run_train, cli, tmp_path):
    assert run_train(ENGLISH, "model.safetensors", "--cbow", "--min-n", 2, "--max-n", 5).status == 0
    assert (tmp_path / "model.safetensors").stat().st_size < 50_000
    outcome = cli("similar", tmp_path / "model.safetensors", "rivers", "--json")
    assert outcome.json[0]["word"] in ENGLISH[0]
    assert "Composed from n-grams: 'rivers'" in outcome.err
    parameters = cli("info", tmp_path / "model.safetensors", "--json").json["settings"]
    assert (
        parameters.items() >= {"method": "fasttext", "cbow": True, "min_n": 2, "max_n": 5}.items()
    )


def test_fasttext_format_selects_syllables(run_train, cli, tmp_path):
    outcome = run_train(KOREAN, "ko.bin", "--format", "fasttext", "--buckets", 999)
    assert "1 to 4 syllables" in outcome.err
    assert cli("info", tmp_path / "ko.bin", "--json").json["format"] == "fasttext"


def test_fasttext_format_rejects_jamo_before_training(run_train):
    outcome = run_train(KOREAN, "ko.bin", "--format", "fasttext", "--hangul", "jamo")
    assert outcome.status == 1
    assert outcome.err.startswith("Error: fastText's format cannot express n-grams of jamo")


def test_format_without_ngrams_warns_once_before_training(run_train):
    outcome = run_train(ENGLISH, "model.bin")
    assert outcome.status == 0
    assert outcome.err.startswith("Warning: The word2vec-binary format cannot store n-grams")
    assert outcome.err.count("Warning") == 1


def test_other_methods_reject_ngram_flags(run_train):
    outcome = run_train(ENGLISH, "model.safetensors", "--method", "skipgram", "--min-n", 2)
    assert "(--min-n) does not apply" in outcome.err
