"""The reader and the thesaurus, compared with NLTK's WordNet reader."""

import io
import random
from itertools import product

import nltk.data
import pytest
from nltk.corpus.reader import WordNetCorpusReader

from natmal import Thesaurus
from natmal.lexicon.wordnet.files import DEBIAN_WORDNET_DIRECTORY
from natmal.lexicon.wordnet.reader import FILE_SUFFIXES, WordNetReader
from natmal.lexicon.wordnet.synset import ANTONYM, SIMILAR_TO

POLYSEMOUS_WORDS = ["good", "big", "man", "rise", "quickly", "table"]
NLTK_RELATIONS = {
    "similar": ["similar_tos"],
    "hypernyms": ["hypernyms", "instance_hypernyms"],
    "hyponyms": ["hyponyms", "instance_hyponyms"],
    "meronyms": ["part_meronyms", "member_meronyms", "substance_meronyms"],
    "holonyms": ["part_holonyms", "member_holonyms", "substance_holonyms"],
}


class DebianCorpusReader(WordNetCorpusReader):
    """Debian's package has no lexnames file, and no sense index for other languages."""

    def map_wn(self):
        pass

    def open(self, name):
        if name == "lexnames":
            return io.StringIO("".join(f"{number} topic 0\n" for number in range(45)))
        return io.TextIOWrapper(io.BytesIO((DEBIAN_WORDNET_DIRECTORY / name).read_bytes()))


@pytest.fixture(scope="module")
def nltk_reader(wordnet):
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr(nltk.data, "path", [str(DEBIAN_WORDNET_DIRECTORY)])
        return DebianCorpusReader(str(DEBIAN_WORDNET_DIRECTORY), False)


@pytest.fixture(scope="module")
def thesaurus(wordnet):
    return Thesaurus(DEBIAN_WORDNET_DIRECTORY)


def get_key(nltk_synset):
    return nltk_synset.pos().replace("s", "a"), nltk_synset.offset()


def test_senses_match_nltk(thesaurus, nltk_reader):
    lemmas = sorted(nltk_reader.all_lemma_names())
    words = [lemmas[0], lemmas[-1], *random.Random(0).sample(lemmas, 300), *POLYSEMOUS_WORDS]
    for word in [*words, *(f"{word}s" for word in words), "better", "axes", "was", "running"]:
        expected_synsets = list(dict.fromkeys(nltk_reader.synsets(word)))
        senses = thesaurus.senses(word)
        assert [sense.name for sense in senses] == [synset.name() for synset in expected_synsets]
        for sense, synset in zip(senses, expected_synsets, strict=True):
            assert sense.definition
            assert synset.definition().startswith(sense.definition)
            assert sense.examples == synset.examples()
            for field, methods in NLTK_RELATIONS.items():
                assert set(getattr(sense, field)) == {
                    lemma.replace("_", " ")
                    for method in methods
                    for target in getattr(synset, method)()
                    for lemma in target.lemma_names()
                }


@pytest.mark.parametrize("tag", ["n", "v", "a"])
def test_find_lemmas_applies_each_suffix_rule_of_nltk(nltk_reader, tag):
    reader, lemmas = (
        WordNetReader(DEBIAN_WORDNET_DIRECTORY),
        sorted(nltk_reader.all_lemma_names(tag)),
    )
    for ending, base_ending in nltk_reader.MORPHOLOGICAL_SUBSTITUTIONS[tag]:
        for lemma in [lemma for lemma in lemmas if lemma.endswith(base_ending)][::20][:20]:
            word = lemma.removesuffix(base_ending) + ending
            keys = [
                key
                for base_form in reader.find_lemmas(word, tag)
                for key in reader.find_synset_keys(base_form, tag)
            ]
            assert keys == list(map(get_key, nltk_reader.synsets(word, tag)))


@pytest.mark.parametrize("tag", ["n", "v"])
def test_path_similarity_matches_nltk(thesaurus, nltk_reader, tag):
    lemmas = random.Random(0).sample(sorted(nltk_reader.all_lemma_names(tag)), 12)
    synsets = [nltk_reader.synsets(lemma, tag)[0] for lemma in lemmas]
    for first, second in product(synsets, repeat=2):
        expected = first.path_similarity(second)
        assert thesaurus.path_similarity(first.name(), second.name()) == expected


def test_scan_synsets_finds_antonyms_and_similar_adjectives_of_nltk(nltk_reader):
    reader = WordNetReader(DEBIAN_WORDNET_DIRECTORY)
    actual = {
        synset.key: (
            [name for lemma in synset.lemmas for _, name in reader.find_antonyms(synset, lemma)],
            synset.get_related_keys(SIMILAR_TO),
        )
        for tag in FILE_SUFFIXES
        for synset in reader.scan_synsets(tag, ANTONYM)
    }
    expected = {
        get_key(synset): (antonyms, sorted(map(get_key, synset.similar_tos())))
        for word in POLYSEMOUS_WORDS
        for synset in nltk_reader.synsets(word)
        if (antonyms := [other.name() for lemma in synset.lemmas() for other in lemma.antonyms()])
    }
    assert len(expected) > 15
    assert {key: actual.get(key) for key in expected} == expected
