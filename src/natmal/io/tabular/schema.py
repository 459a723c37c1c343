"""What a consumer expects of a table. Detection uses it as evidence."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field

from natmal.io.tabular.parameters import TableParameters
from natmal.io.tabular.table import normalize_name

# A list under one of these names contains separate texts, not the parts of one.
EXAMPLE_NAMES = frozenset({"examples", "patterns", "utterances", "예문"})
TEXT_NAMES = EXAMPLE_NAMES | frozenset({
    "text", "texts", "document", "documents", "sentence", "sentences", "content", "contents",
    "body", "review", "reviews", "comment", "comments", "message", "tweet", "article",
    "review text", "full text", "텍스트", "본문", "내용", "문장", "문서", "리뷰", "댓글", "후기",
})  # fmt: skip
LABEL_NAMES_BY_PRIORITY = (
    frozenset({"label", "labels", "라벨", "레이블"}),
    frozenset({"class", "category", "sentiment", "target", "topic", "intent", "polarity", "emotion",
               "tag", "분류", "범주", "카테고리", "감정", "감성", "클래스", "주제"}),
)  # fmt: skip
LABEL_NAMES = frozenset[str]().union(*LABEL_NAMES_BY_PRIORITY)


@dataclass(frozen=True, kw_only=True)
class TableSchema:
    column_names: Collection[str]  # normalized names, any of which identifies the header
    min_width: int = 1
    # With texts, a file may be prose. Without, it is a table, perhaps delimited by white space.
    has_text: bool = True
    is_table_required: bool = False
    keeps_blank_rows: bool = False  # in a table of one column, where they are empty texts
    # For lists of words, whose rows may differ in width and whose header resembles a record.
    is_header: Callable[[Sequence[Sequence[str]], int], bool] | None = None  # rows, and an index
    is_record: Callable[[Sequence[str]], bool] | None = None
    is_comment: Callable[[str], bool] | None = None
    # Of a model's training file: the overrides that it needed, its delimiter and its labels.
    training_parameters: TableParameters = field(default_factory=TableParameters)
    training_delimiter: str | None = None
    training_labels: Collection[str] = ()

    def count_column_names(self, cells: Sequence[str]) -> int:
        return sum(len(cell) < 200 and normalize_name(cell) in self.column_names for cell in cells)
