"""`Thesaurus`: the senses and related words of an English word in WordNet."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import product

from natmal.errors import InputError, UnknownWordError
from natmal.io.files import PathLike
from natmal.lexicon.wordnet.reader import WordNetReader
from natmal.lexicon.wordnet.synset import (
    HOLONYMS,
    HYPERNYMS,
    HYPONYMS,
    MERONYMS,
    SIMILAR_TO,
    Synset,
    SynsetKey,
)
from natmal.parameters import create_choice_constraint

POS_TAGS = {"noun": "n", "verb": "v", "adjective": "a", "adverb": "r"}

_POS_NAMES = {tag: name for name, tag in POS_TAGS.items()}
_COMBINING_ACCENT = re.compile(r"[\u0300-\u036f]")
_SENSE_NAME = re.compile(r"(.+)\.[nvasr]\.\d+")
_VIRTUAL_VERB_ROOT = "v", -1  # Joins the verb hierarchies, which have no common root in WordNet.


@dataclass(frozen=True)
class Sense:
    """One meaning of a word, as returned by `Thesaurus.senses`.

    Attributes
    ----------
    name : str
        The name of the synset, such as "dog.n.01". `Thesaurus` accepts it in place of a word.
    lemma : str
        The base form of the word.
    pos : {"noun", "verb", "adjective", "adverb"}
        The part of speech.
    definition : str
        The definition.
    examples : list of str
        Example phrases.
    synonyms : list of str
        The other lemmas of the synset.
    antonyms : list of str
        The antonyms of the lemma, then those of its synonyms and of its head adjective.
    similar : list of str
        Adjectives that are near-synonyms.
    hypernyms : list of str
        Broader terms, including the classes that the sense is an instance of.
    hyponyms : list of str
        Narrower terms, including instances.
    meronyms : list of str
        Its parts, members and substances.
    holonyms : list of str
        The wholes that it is a part, member or substance of.

    Examples
    --------
    >>> from natmal import Thesaurus
    >>> Thesaurus().senses("geese")[0].name
    'goose.n.01'
    """

    name: str
    lemma: str
    pos: str
    definition: str
    examples: list[str]
    synonyms: list[str]
    antonyms: list[str]
    similar: list[str]
    hypernyms: list[str]
    hyponyms: list[str]
    meronyms: list[str]
    holonyms: list[str]


class Thesaurus:
    """Look up English words in WordNet.

    A word may be in any case, inflected or accented. It may also be a phrase, or the name of one
    sense, such as "dog.n.01". `word in thesaurus` tests whether it has a sense. Threads can share
    an instance.

    Parameters
    ----------
    wordnet_dir : str, path-like or None, default=None
        A directory or zip archive that contains the WordNet database. None searches NLTK's data
        directories, then Debian's wordnet-base package.

    Raises
    ------
    InputError
        If no database is found, or if it is corrupt.

    Examples
    --------
    >>> from natmal import Thesaurus
    >>> Thesaurus().senses("geese")[0].hypernyms
    ['anseriform bird']
    """

    def __init__(self, wordnet_dir: PathLike | None = None) -> None:
        self._reader = WordNetReader(wordnet_dir)

    def senses(self, word: str, pos: str | None = None) -> list[Sense]:
        """Return the senses of a word.

        Parameters
        ----------
        word : str
            A word, phrase or sense name.
        pos : {"noun", "verb", "adjective", "adverb"} or None, default=None
            Return only senses of this part of speech. None returns all.

        Returns
        -------
        list of Sense
            Nouns, verbs, adjectives, then adverbs, each with the most frequent sense first. The
            list is empty for an unknown word.

        Raises
        ------
        InputError
            If `word` is not a string, or if the database is corrupt.
        SettingError
            If `pos` is not a part of speech.

        Examples
        --------
        >>> from natmal import Thesaurus
        >>> [sense.name for sense in Thesaurus().senses("sofa")]
        ['sofa.n.01']
        """
        return [self._create_sense(*match) for match in self._find_synsets(word, pos)]

    def synonyms(self, word: str, pos: str | None = None) -> list[str]:
        """Return the synonyms of all senses of a word.

        Parameters
        ----------
        word : str
            A word, phrase or sense name.
        pos : {"noun", "verb", "adjective", "adverb"} or None, default=None
            Use only senses of this part of speech. None uses all.

        Returns
        -------
        list of str
            Distinct synonyms, in the order of the senses. The list is empty for an unknown word.

        Examples
        --------
        >>> from natmal import Thesaurus
        >>> Thesaurus().synonyms("sofa")
        ['couch', 'lounge']
        """
        senses = self.senses(word, pos)
        return _deduplicate(synonym for sense in senses for synonym in sense.synonyms)

    def antonyms(self, word: str, pos: str | None = None) -> list[str]:
        """Return the antonyms of all senses of a word.

        Parameters
        ----------
        word : str
            A word, phrase or sense name.
        pos : {"noun", "verb", "adjective", "adverb"} or None, default=None
            Use only senses of this part of speech. None uses all.

        Returns
        -------
        list of str
            Distinct antonyms, in the order of the senses. The list is empty for an unknown word.

        Examples
        --------
        >>> from natmal import Thesaurus
        >>> Thesaurus().antonyms("huge")
        ['small', 'little']
        """
        senses = self.senses(word, pos)
        return _deduplicate(antonym for sense in senses for antonym in sense.antonyms)

    def path_similarity(self, first: str, second: str, pos: str | None = None) -> float | None:
        """Return the path similarity of the closest senses of two words.

        Parameters
        ----------
        first, second : str
            Words, phrases or sense names.
        pos : {"noun", "verb", "adjective", "adverb"} or None, default=None
            Use only senses of this part of speech. None uses all.

        Returns
        -------
        float or None
            1 / (1 + d), where d is the length of the shortest path through a common hypernym. The
            result is None if there is no path: only nouns and verbs have hypernyms, and no path
            joins a noun to a verb.

        Raises
        ------
        UnknownWordError
            If either word has no sense.

        Examples
        --------
        >>> from natmal import Thesaurus
        >>> Thesaurus().path_similarity("dog", "cat")
        0.2
        """
        depth_maps = []
        for word in (first, second):
            if not (matches := self._find_synsets(word, pos)):
                raise create_unknown_word_error(word, pos)
            depth_maps.append([self._compute_hypernym_depths(synset) for synset, _ in matches])
        distances = [
            first_depths[key] + second_depths[key]
            for first_depths, second_depths in product(*depth_maps)
            for key in first_depths.keys() & second_depths.keys()
        ]
        return 1 / (1 + min(distances)) if distances else None

    def __contains__(self, word: object) -> bool:
        return isinstance(word, str) and bool(self._find_synsets(word, None))

    def __repr__(self) -> str:
        return f"Thesaurus({str(self._reader.files.path)!r})"

    def _find_synsets(self, word: str, pos: str | None) -> list[tuple[Synset, str]]:
        """Return each synset of the first spelling of `word` that has any, with its lemma."""
        if not isinstance(word, str):
            raise InputError(f"word must be a single string, not {word!r}.")
        if pos is not None:
            create_choice_constraint(*POS_TAGS).check("pos", pos)
        for spelling in _list_spellings(word):
            if matches := self._match_spelling(spelling, pos):
                return matches
        return []

    def _match_spelling(self, spelling: str, pos: str | None) -> list[tuple[Synset, str]]:
        reader, name_match = self._reader, _SENSE_NAME.fullmatch(spelling)
        matches: dict[SynsetKey, tuple[Synset, str]] = {}
        for tag in [POS_TAGS[pos]] if pos else POS_TAGS.values():
            for base_form in reader.find_lemmas(name_match[1] if name_match else spelling, tag):
                for synset in map(reader.read_synset, reader.find_synset_keys(base_form, tag)):
                    if name_match and reader.format_synset_name(synset) != spelling:
                        continue
                    for lemma in synset.lemmas:
                        if lemma.lower() == base_form:
                            matches.setdefault(synset.key, (synset, lemma))
        return list(matches.values())

    def _create_sense(self, synset: Synset, lemma: str) -> Sense:
        synonyms = [other for other in synset.lemmas if other.lower() != lemma.lower()]
        antonym_sources = [(synset, source_lemma) for source_lemma in [lemma, *synonyms]]
        # A satellite such as "huge" has only the antonyms of its head adjective, "large".
        if synset.is_satellite:
            antonym_sources += self._list_related_lemmas(synset, [SIMILAR_TO])

        def list_related_words(symbols: Iterable[str]) -> list[str]:
            return _format_lemmas(word for _, word in self._list_related_lemmas(synset, symbols))

        return Sense(
            name=self._reader.format_synset_name(synset),
            lemma=lemma.replace("_", " "),
            pos=_POS_NAMES[synset.key[0]],
            definition=synset.definition,
            examples=synset.examples,
            synonyms=_format_lemmas(synonyms),
            antonyms=_format_lemmas(
                antonym
                for source in antonym_sources
                for _, antonym in self._reader.find_antonyms(*source)
            ),
            similar=list_related_words([SIMILAR_TO]),
            hypernyms=list_related_words(HYPERNYMS),
            hyponyms=list_related_words(HYPONYMS),
            meronyms=list_related_words(MERONYMS),
            holonyms=list_related_words(HOLONYMS),
        )

    def _list_related_lemmas(
        self, synset: Synset, symbols: Iterable[str]
    ) -> list[tuple[Synset, str]]:
        """Return the related synsets with each of their lemmas, by relation and by synset name."""
        lemmas = []
        for symbol in symbols:
            targets = map(self._reader.read_synset, synset.get_related_keys(symbol))
            for target in sorted(targets, key=self._reader.format_synset_name):
                lemmas += [(target, lemma) for lemma in target.lemmas]
        return lemmas

    def _compute_hypernym_depths(self, synset: Synset) -> dict[SynsetKey, int]:
        """Return the distance from `synset` to itself and to each of its transitive hypernyms."""
        depths, queue = {synset.key: 0}, [synset]
        for current in queue:
            for symbol in HYPERNYMS:
                for key in current.get_related_keys(symbol):
                    if key not in depths:
                        depths[key] = depths[current.key] + 1
                        queue.append(self._reader.read_synset(key))
        if synset.key[0] == "v":
            depths[_VIRTUAL_VERB_ROOT] = max(depths.values()) + 1
        return depths


def create_unknown_word_error(word: str, pos: str | None) -> UnknownWordError:
    """Return the error for a `word` that has no sense of the part of speech `pos`."""
    if pos:
        return UnknownWordError(f"WordNet has no {pos} {word!r}.")
    return UnknownWordError(
        f"{word!r} is not in WordNet, which contains English nouns, verbs, adjectives and adverbs."
    )


def _list_spellings(word: str) -> list[str]:
    """WordNet has no accents, and only one spelling of each compound: ice_cream, well-known."""
    decomposed = unicodedata.normalize("NFD", word.lower().replace("’", "'"))
    spelling = "_".join(_COMBINING_ACCENT.sub("", decomposed).split())
    return _deduplicate([spelling, spelling.replace("-", "_"), spelling.replace("_", "-")])


def _format_lemmas(lemmas: Iterable[str]) -> list[str]:
    return _deduplicate(lemma.replace("_", " ") for lemma in lemmas)


def _deduplicate(words: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(words))
