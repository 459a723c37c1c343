"""Random access to a WordNet database.

The format is designed for it: an index file maps each lemma to byte offsets in a data file. Only
the lines that a query needs are parsed. NLTK's reader takes seconds to import and to index every
lemma, so it serves only as the reference in the tests.
"""

from bisect import bisect_left
from collections.abc import Collection, Container, Iterator

from natmal.io.files import PathLike
from natmal.lexicon.wordnet.files import find_wordnet
from natmal.lexicon.wordnet.synset import ANTONYM, Synset, SynsetKey, parse_synset

FILE_SUFFIXES = {"n": "noun", "v": "verb", "a": "adj", "r": "adv"}  # By part-of-speech tag.

# The rules of detachment in morphy(7WN), as inflected ending and base ending, plus "ves" to "f".
_SUFFIX_RULES = {
    tag: [tuple(rule.split(">")) for rule in rules.split()]
    for tag, rules in {
        "n": "s> ses>s ves>f xes>x zes>z ches>ch shes>sh men>man ies>y",
        "v": "s> ies>y es>e es> ed>e ed> ing>e ing>",
        "a": "er> est> er>e est>e",
        "r": "",
    }.items()
}


class WordNetReader:
    """The database at `path`, or the installed one. Threads can share an instance."""

    def __init__(self, path: PathLike | None) -> None:
        self.files = find_wordnet(path)
        self._index_lines = {tag: sorted(self._read_lines("index", tag)) for tag in FILE_SUFFIXES}
        self._irregular_forms = {tag: self._read_irregular_forms(tag) for tag in FILE_SUFFIXES}
        self._synsets: dict[SynsetKey, Synset] = {}

    def find_synset_keys(self, lemma: str, tag: str) -> list[SynsetKey]:
        """Return the synsets of a lowercase lemma, most frequent sense first."""
        if not lemma or " " in lemma:  # It would match the license header, or several fields.
            return []
        prefix, lines = f"{lemma} ".encode(errors="replace"), self._index_lines[tag]
        line = lines[bisect_left(lines, prefix, hi=len(lines) - 1)]
        if not line.startswith(prefix):
            return []
        try:
            _, _, synset_count, pointer_count, *fields = line.split()
            # The pointer symbols and two sense counts precede the offsets.
            keys = [(tag, int(offset)) for offset in fields[int(pointer_count) + 2 :]]
            if len(keys) == int(synset_count) > 0:
                return keys
        except ValueError:
            pass
        raise self.files.create_corruption_error(
            f"the line for {lemma!r} in index.{FILE_SUFFIXES[tag]} is malformed"
        )

    def read_synset(self, key: SynsetKey) -> Synset:
        """Return the synset that `key` identifies."""
        if key not in self._synsets:
            tag, offset = key
            data = self.files.read_bytes(f"data.{FILE_SUFFIXES[tag]}")
            try:
                synset = parse_synset(data[offset : data.index(b"\n", offset)].decode())
            except ValueError as error:
                raise self._create_synset_error(key) from error
            if synset.key != key:
                raise self._create_synset_error(key)
            self._synsets[key] = synset
        return self._synsets[key]

    def format_synset_name(self, synset: Synset) -> str:
        """Return the name that NLTK gives `synset`, such as dog.n.01."""
        lemma, tag = synset.lemmas[0].lower(), synset.key[0]
        keys = self.find_synset_keys(lemma, tag)
        if synset.is_satellite:  # Satellites are numbered among the lemma's satellites only.
            tag, keys = "s", [key for key in keys if self.read_synset(key).is_satellite]
        if synset.key not in keys:
            raise self._create_synset_error(synset.key)
        return f"{lemma}.{tag}.{keys.index(synset.key) + 1:02}"

    def find_antonyms(self, synset: Synset, lemma: str) -> Iterator[tuple[Synset, str]]:
        """Yield the synset and lemma of each direct antonym of `lemma` in `synset`."""
        for pointer in synset.get_lemma_pointers(ANTONYM, lemma):
            target = self.read_synset(pointer.target_key)
            if not 0 < pointer.target_lemma_number <= len(target.lemmas):
                raise self._create_synset_error(synset.key)
            yield target, target.lemmas[pointer.target_lemma_number - 1]

    def find_lemmas(self, word: str, tag: str) -> list[str]:
        """Return the base forms of a lowercase word, starting with the word if it is one."""
        candidates = dict.fromkeys([word, *self._list_base_form_candidates(word, tag)])
        return [lemma for lemma in candidates if self.find_synset_keys(lemma, tag)]

    def find_inflections(self, words: Collection[str]) -> Iterator[tuple[str, str]]:
        """Yield each word that may be an inflected form, with each of its possible lemmas."""
        for tag, rules in _SUFFIX_RULES.items():
            endings = tuple(ending for ending, _ in rules)
            for word in words:
                if word.endswith(endings) or word in self._irregular_forms[tag]:
                    lemmas = self.find_lemmas(word, tag)
                    yield from ((word, lemma) for lemma in lemmas if lemma != word)

    def scan_synsets(
        self, tag: str, symbol: str, keys: Container[SynsetKey] | None = None
    ) -> Iterator[Synset]:
        """Yield the synsets of `tag` that have a pointer `symbol`, optionally only those in `keys`.

        Lines are filtered before they are parsed, because most synsets have no such pointer.
        """
        field, offset = f" {symbol} ".encode(), 0
        for line in self._read_lines("data", tag):
            if field in line and (keys is None or (tag, offset) in keys):
                yield self.read_synset((tag, offset))
            offset += len(line) + 1

    def _list_base_form_candidates(self, word: str, tag: str) -> list[str]:
        if word in self._irregular_forms[tag]:
            return self._irregular_forms[tag][word]
        return [
            word.removesuffix(ending) + base_ending
            for ending, base_ending in _SUFFIX_RULES[tag]
            if word.endswith(ending)
        ]

    def _read_lines(self, file_type: str, tag: str) -> list[bytes]:
        name = f"{file_type}.{FILE_SUFFIXES[tag]}"
        if content := self.files.read_bytes(name):
            return content.split(b"\n")
        raise self.files.create_corruption_error(f"{name} is empty")

    def _read_irregular_forms(self, tag: str) -> dict[str, list[str]]:
        name = f"{FILE_SUFFIXES[tag]}.exc"
        try:
            lines = self.files.read_bytes(name).decode().splitlines()
        except UnicodeDecodeError as error:
            raise self.files.create_corruption_error(f"{name} is not UTF-8") from error
        return {form: lemmas for form, *lemmas in filter(None, map(str.split, lines))}

    def _create_synset_error(self, key: SynsetKey) -> Exception:
        tag, offset = key
        return self.files.create_corruption_error(
            f"data.{FILE_SUFFIXES[tag]} has no valid synset at byte {offset:,}"
        )
