import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from natmal.lexicon.wordnet.synset import ANTONYM, SIMILAR_TO, Pointer, parse_synset

LINE = (
    "00000042 00 s 02 Very_tall(a) 0 lofty a 002 & 00000007 a 0000 ! 00000099 s 020b | "
    'high; not low; "a lofty peak"; "lofty walls"- A. Writer  '
)


def test_parse_synset_reads_all_fields():
    synset = parse_synset(LINE)
    assert (synset.key, synset.is_satellite) == (("a", 42), True)
    assert synset.lemmas == ["Very_tall", "lofty"]
    assert synset.definition == "high; not low"
    assert synset.examples == ["a lofty peak", "lofty walls"]
    assert synset.get_related_keys(SIMILAR_TO) == [("a", 7)]
    assert synset.get_lemma_pointers(ANTONYM, "lofty") == [Pointer("!", ("a", 99), 2, 11)]
    assert synset.get_lemma_pointers(ANTONYM, "Very_tall") == []


@pytest.mark.parametrize(
    ("original", "replacement"),
    [("|", ""), (" 002 ", " 003 "), ("020b", "030b"), ("7 a", "7 x"), (" 02 ", " 09 ")],
)
def test_parse_synset_rejects_malformed_line(original, replacement):
    with pytest.raises(ValueError, match=r"unpack|missing|Unknown"):
        parse_synset(LINE.replace(original, replacement))


@given(st.integers(0, 80), st.integers(0, 10), st.text("019af |!ns", max_size=3))
def test_parse_synset_raises_only_value_error(start, length, replacement):
    with contextlib.suppress(ValueError):
        synset = parse_synset(LINE[:start] + replacement + LINE[start + length :])
        assert synset.lemmas
        assert synset.key[0] in "nvar"
