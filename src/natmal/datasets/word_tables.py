"""What the schemas of word pairs, word groups and evaluation sets share."""

from collections.abc import Callable, Container, Sequence

from natmal.io.tabular.table import normalize_name

# Words that name a category of words, and so a column of them.
_CATEGORY_NAMES = frozenset({
    "from", "to", "start", "end", "first", "second", "left", "right", "a", "b", "x", "y",
    "name", "term", "token", "type", "kind", "topic", "genre", "product", "brand", "company",
    "country", "nation", "capital", "city", "state", "region", "continent", "currency",
    "nationality", "language", "english", "korean", "translation",
    "male", "female", "masculine", "feminine", "singular", "plural",
    "noun", "verb", "adjective", "adverb", "pos", "base", "comparative", "superlative",
    "present", "past", "infinitive", "participle",
    "이름", "종류", "주제", "품사", "나라", "국가", "수도", "도시", "지역", "대륙", "통화",
    "언어", "영어", "한국어", "남성", "여성", "단수", "복수", "현재", "과거",
})  # fmt: skip


def are_category_names(cells: Sequence[str]) -> bool:
    """Return whether a row such as country,capital names its columns."""
    return all(normalize_name(cell) in _CATEGORY_NAMES for cell in cells if cell)


def create_comment_predicate(keys: Container[str] = ()) -> Callable[[str], bool]:
    """Return a test for the start of a comment. One of a model's `keys`, like #love, is none."""

    def is_comment(start: str) -> bool:
        word = (
            start.replace(",", " ").replace(";", " ").split()[0] if start[:1] in ("#", "/") else ""
        )
        return start.startswith(("#", "//")) and not (word.lstrip("#/") and word in keys)

    return is_comment
