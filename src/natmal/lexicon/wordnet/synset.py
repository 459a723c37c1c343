"""A WordNet synset, and the parser for its line in a data file. wndb(5WN) specifies the format."""

import re
from typing import NamedTuple

type SynsetKey = tuple[str, int]  # The part-of-speech tag, and the byte offset in its data file.

ANTONYM, SIMILAR_TO, DERIVATION = "!", "&", "+"
# Each also has the instance relation, or the part, member and substance relations.
HYPERNYMS, HYPONYMS = ("@", "@i"), ("~", "~i")
MERONYMS, HOLONYMS = ("%p", "%m", "%s"), ("#p", "#m", "#s")

_SYNTACTIC_MARKER = re.compile(r"\([^()]*\)$")  # As in galore(ip).
_EXAMPLE = re.compile(r'"([^"]*)"')
# The separators and author attributions that remain in a gloss without its examples.
_EXAMPLE_RESIDUE = re.compile(r" *; *[-;].*")


class Pointer(NamedTuple):
    """A relation to another synset, or between one lemma of each synset."""

    symbol: str
    target_key: SynsetKey
    # 1-based positions of the lemmas. Both are 0 for a relation between whole synsets.
    source_lemma_number: int
    target_lemma_number: int


class Synset(NamedTuple):
    """A set of synonymous lemmas."""

    key: SynsetKey
    is_satellite: bool  # Whether it is an adjective that is defined as similar to a head adjective.
    lexicographer_file_number: int  # The topic, as listed in lexnames(5WN).
    lemmas: list[str]  # With their original case, and underscores for spaces.
    pointers: list[Pointer]
    gloss: str

    @property
    def definition(self) -> str:
        """The gloss without its examples."""
        return _EXAMPLE_RESIDUE.sub("", _EXAMPLE.sub("", self.gloss).strip("; "))

    @property
    def examples(self) -> list[str]:
        """The quoted examples in the gloss."""
        return _EXAMPLE.findall(self.gloss)

    def get_related_keys(self, symbol: str) -> list[SynsetKey]:
        """Return the distinct synsets to which this whole synset has the relation `symbol`."""
        return sorted(
            {
                pointer.target_key
                for pointer in self.pointers
                if pointer.symbol == symbol and not pointer.source_lemma_number
            }
        )

    def get_lemma_pointers(self, symbol: str, lemma: str | None = None) -> list[Pointer]:
        """Return the pointers of the relation `symbol` from `lemma`, or from any lemma if None."""
        return [
            pointer
            for pointer in self.pointers
            if pointer.symbol == symbol
            and pointer.source_lemma_number
            and lemma in (None, self.lemmas[pointer.source_lemma_number - 1])
        ]


def parse_synset(line: str) -> Synset:
    """Parse one line of a data file. Raise `ValueError` if it is malformed."""
    header, gloss = line.split("|", 1)
    offset, file_number, synset_type, lemma_count, *fields = header.split()
    lemma_field_count = 2 * int(lemma_count, 16)  # Each lemma is followed by its lexical ID.
    lemmas = [_SYNTACTIC_MARKER.sub("", lemma) for lemma in fields[:lemma_field_count:2]]
    pointer_count, *fields = fields[lemma_field_count:]
    pointers = []
    for start in range(0, 4 * int(pointer_count), 4):
        symbol, target_offset, target_type, lemma_numbers = fields[start : start + 4]
        target_key = _create_key(target_type, target_offset)
        pointers.append(Pointer(symbol, target_key, *divmod(int(lemma_numbers, 16), 256)))
    if not lemmas or any(pointer.source_lemma_number > len(lemmas) for pointer in pointers):
        raise ValueError("A lemma is missing.")
    key = _create_key(synset_type, offset)
    return Synset(key, synset_type == "s", int(file_number), lemmas, pointers, gloss.strip())


def _create_key(synset_type: str, offset: str) -> SynsetKey:
    if synset_type not in ("n", "v", "a", "s", "r"):
        raise ValueError(f"Unknown synset type {synset_type!r}.")
    return "a" if synset_type == "s" else synset_type, int(offset)
