from hypothesis import given
from hypothesis import strategies as st

from natmal.text.interner import Interner

WORD_SETS = st.sets(st.text("ab가😀", min_size=1, max_size=20), min_size=1)


@given(WORD_SETS)
def test_sort_ids_matches_sorted(words):
    interner = Interner()
    ids = interner.sort_ids(interner.add_tokens(sorted(words, key=lambda word: word[::-1])))
    assert interner.get_tokens(ids) == sorted(words)


def test_sort_ids_matches_sorted_for_many_common_prefixes():
    prefixes = "", "가나다", "a" * 16
    words = [f"{prefix}{index * 7919 % 10007}" for prefix in prefixes for index in range(9000)]
    interner = Interner()
    assert interner.get_tokens(interner.sort_ids(interner.add_tokens(words))) == sorted(words)


@given(WORD_SETS)
def test_find_spans_looks_up_spans_of_another_interner_without_inserting(words):
    source, target = Interner(), Interner()
    ids = source.add_tokens(words)
    target.add_spans(source.get_spans(ids[1:]))
    assert target.find_spans(source.get_spans(ids)).tolist() == [-1, *range(1, len(ids))]
    assert len(target) == len(ids)
