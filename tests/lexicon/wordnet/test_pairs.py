import pytest

from natmal.lexicon.wordnet.files import DEBIAN_WORDNET_DIRECTORY
from natmal.lexicon.wordnet.pairs import compute_weighted_pairs, find_negations
from natmal.lexicon.wordnet.reader import WordNetReader

NEGATION_WORDS = ["unaware", "aware", "awareness", "good", "bad", "press", "impress"]


@pytest.fixture(scope="module")
def reader(wordnet):
    return WordNetReader(DEBIAN_WORDNET_DIRECTORY)


def test_compute_weighted_pairs_weights_by_sense_frequency(reader):
    words = ["car", "automobile", "gondola", "big", "large", "little", "huge", "he", "helium", "x-"]
    pairs = compute_weighted_pairs(reader, words)
    weights = {(words[i], words[j]): weight for (i, j), weight in zip(*pairs, strict=True)}
    assert weights["car", "automobile"] == 1
    assert 0 < weights["car", "gondola"] < 0.5
    assert weights["big", "little"] == -1
    assert -1 < weights["large", "little"] < 0
    assert weights["big", "huge"] == pytest.approx(0.5)
    assert ("he", "helium") not in weights


def test_compute_weighted_pairs_includes_derived_words(reader):
    pairs = compute_weighted_pairs(reader, NEGATION_WORDS)
    assert [1, 2] in pairs.rows[pairs.weights > 0].tolist()


def test_compute_weighted_pairs_excludes_gender_antonyms(reader):
    pairs = compute_weighted_pairs(reader, ["king", "queen", "aunt", "uncle", "friend", "foe"])
    assert pairs.rows[pairs.weights < 0].tolist() == [[4, 5]]


def test_find_negations_selects_only_prefixed_antonyms(reader):
    pairs = compute_weighted_pairs(reader, NEGATION_WORDS)
    assert find_negations(NEGATION_WORDS, pairs).tolist() == [[1, 0]]
