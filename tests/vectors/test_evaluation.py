import numpy as np
import pytest
from gensim.models import KeyedVectors
from gensim.test.utils import datapath

from natmal import Vectors
from natmal.datasets.evaluation_sets import read_evaluation_set
from natmal.vectors.evaluation import analogies


@pytest.fixture(scope="module")
def models():
    """Noisy vectors that answer some bundled questions, with missing words and case variants."""
    rng = np.random.default_rng(0)
    vectors = {}
    for questions in read_evaluation_set("google-analogies").sections.values():
        offset = rng.normal(size=24)
        for first, second, *_ in questions:
            base = vectors.setdefault(first, rng.normal(size=24))
            vectors.setdefault(second, base + offset + rng.normal(size=24) * 0.8)
    for word, vector in list(vectors.items())[::3]:
        vectors[word.swapcase()] = vector + rng.normal(size=24) * 0.5
    for pair in (
        read_evaluation_set("wordsim353").pairs + read_evaluation_set("simlex999").pairs[:500]
    ):
        vectors |= {word: rng.normal(size=24) for word in pair[:2] if word not in vectors}
    words = rng.permutation(list(vectors)).tolist()
    gensim_vectors = KeyedVectors(24)
    gensim_vectors.add_vectors(words, [vectors[word] for word in words])
    return Vectors(words, gensim_vectors.vectors), gensim_vectors


def test_analogy_scores_match_gensim_in_each_section(models, monkeypatch):
    monkeypatch.setattr(analogies, "_COSINE_TILE_SIZE", 100_000)
    natmal_vectors, gensim_vectors = models
    score, sections = gensim_vectors.evaluate_word_analogies(datapath("questions-words.txt"), 1700)
    (actual,) = natmal_vectors.evaluate("google-analogies", limit=1700)
    assert 0.1 < actual.score == score < 0.9
    assert actual.answered < actual.total == 19_544
    assert [(s.name, round(s.score * s.answered), s.answered) for s in actual.sections] == [
        (s["section"], len(s["correct"]), len(s["correct"] + s["incorrect"])) for s in sections[:-1]
    ]


def test_similarity_scores_match_gensim(models):
    natmal_vectors, gensim_vectors = models
    for actual, name in zip(
        natmal_vectors.evaluate()[1:], ["wordsim353.tsv", "simlex999.txt"], strict=True
    ):
        _, spearman, unknown_percent = gensim_vectors.evaluate_word_pairs(datapath(name))
        assert actual.score == pytest.approx(spearman.statistic, abs=1e-4)
        assert actual.answered / actual.total == pytest.approx(1 - unknown_percent / 100)
        assert actual.interval[0] < actual.score < actual.interval[1]


def test_set_without_known_words_has_no_score():
    scores = Vectors(["낱말"], [[1]]).evaluate()
    assert [(s.score, s.interval, s.answered) for s in scores] == [(None, None, 0)] * 3


def write_set(directory, text):
    (path := directory / "set.txt").write_text(text, encoding="utf-8")
    return path


def test_zero_vectors_score_zero_on_analogies(tmp_path):
    vectors = Vectors(["cat", "man", "king", "woman", "queen"], np.zeros((5, 2)))
    assert vectors.evaluate(write_set(tmp_path, "man king woman queen"))[0].score == 0


def test_repeated_questions_do_not_narrow_interval(tmp_path, models):
    questions = read_evaluation_set("google-analogies").sections["capital-world"][::50]
    text = "".join(" ".join(question) + "\n" for question in questions)
    single_score, repeated_score = (
        models[0].evaluate(write_set(tmp_path, text * repeat_count))[0] for repeat_count in (1, 30)
    )
    assert repeated_score.interval == pytest.approx(single_score.interval, abs=0.02)
    assert repeated_score.interval[1] - repeated_score.interval[0] > 0.1


def test_similarity_interval_has_95_percent_coverage(tmp_path):
    rng = np.random.default_rng(0)
    true_rho, covered_count = (
        6 / np.pi * np.arcsin(0.6 / 2),
        0,
    )  # Spearman's rho where Pearson's r is 0.6
    for _ in range(200):
        ratings, similarities = rng.multivariate_normal([0, 0], [[1, 0.6], [0.6, 1]], 60).T
        matrix = np.vstack([np.column_stack([similarities, np.ones(60)]), [1, 0]])
        vectors = Vectors([*(f"w{n}" for n in range(60)), "axis"], matrix)
        text = "".join(f"axis w{n} {rating}\n" for n, rating in enumerate(ratings))
        low, high = vectors.evaluate(write_set(tmp_path, text))[0].interval
        covered_count += low < true_rho < high
    assert 182 <= covered_count <= 197
