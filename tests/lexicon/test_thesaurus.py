from concurrent.futures import ThreadPoolExecutor

import pytest

from natmal import Thesaurus
from natmal.errors import InputError, SettingError, UnknownWordError
from natmal.lexicon.wordnet.files import DEBIAN_WORDNET_DIRECTORY


@pytest.fixture(scope="module")
def thesaurus(wordnet):
    return Thesaurus(DEBIAN_WORDNET_DIRECTORY)


def test_senses_include_all_relations(thesaurus):
    sense = thesaurus.senses("car")[0]
    assert (sense.name, sense.lemma, sense.pos) == ("car.n.01", "car", "noun")
    assert sense.examples == ["he needs a car to get to work"]
    assert sense.synonyms == ["auto", "automobile", "machine", "motorcar"]
    assert sense.hypernyms == ["motor vehicle", "automotive vehicle"]
    assert "ambulance" in sense.hyponyms
    assert "bumper" in sense.meronyms
    assert "forest" in thesaurus.senses("tree")[0].holonyms
    assert "national capital" in thesaurus.senses("Seoul")[0].hypernyms


def test_senses_list_direct_antonym_first(thesaurus):
    assert thesaurus.senses("big", "adjective")[0].antonyms == ["little", "small"]
    assert thesaurus.senses("large", "adjective")[0].antonyms == ["small", "little"]


def test_synonyms_and_antonyms_cover_all_senses(thesaurus):
    assert {"bad", "evil"} < set(thesaurus.antonyms("good"))
    assert thesaurus.synonyms("sofa") == ["couch", "lounge"]


def test_satellite_adjective_inherits_antonyms_of_head(thesaurus):
    [sense] = thesaurus.senses("huge")
    assert (sense.similar, sense.antonyms) == (["large", "big"], ["small", "little"])
    assert sense.definition.endswith("extent or scope")


@pytest.mark.parametrize(
    ("word", "expected_lemma"),
    [("geese", "goose"), ("Went", "go"), (" Ice  creams", "ice cream"), ("o’clock", "o'clock")],
)
def test_senses_lemmatize_word(thesaurus, word, expected_lemma):
    assert thesaurus.senses(word)[0].lemma == expected_lemma


@pytest.mark.parametrize("word", ["", "s.n.99", "좋다", "zzzzz", "\udcff", "dog n"])
def test_unknown_word_has_no_senses(thesaurus, word):
    assert thesaurus.senses(word) == []
    assert word not in thesaurus


def test_path_similarity_uses_closest_senses(thesaurus):
    assert thesaurus.path_similarity("dogs", "cat") == 0.2
    assert thesaurus.path_similarity("car", "automobile") == 1
    assert thesaurus.path_similarity("dog.n.01", "sausage") < 0.1
    assert thesaurus.path_similarity("dog", "sausage") == 0.5


def test_path_similarity_is_none_without_path(thesaurus):
    assert thesaurus.path_similarity("huge", "tiny") is None


def test_path_similarity_rejects_unknown_word(thesaurus):
    with pytest.raises(UnknownWordError, match="'zzzzz' is not in WordNet"):
        thesaurus.path_similarity("dog", "zzzzz")


def test_senses_reject_invalid_arguments(thesaurus):
    with pytest.raises(SettingError, match="one of noun, verb"):
        thesaurus.senses("dog", "thing")
    with pytest.raises(InputError, match="word must be a single string"):
        thesaurus.senses(["dog"])


def test_senses_are_thread_safe(thesaurus):
    words, shared_thesaurus = (
        ["run", "set", "take", "good", "line", "head"],
        Thesaurus(DEBIAN_WORDNET_DIRECTORY),
    )
    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(shared_thesaurus.senses, words)) == list(map(thesaurus.senses, words))
