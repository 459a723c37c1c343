"""The parameters of reading a corpus."""

from dataclasses import dataclass

from natmal.errors import SettingError
from natmal.io.tabular.parameters import COLUMN, Column, TextTableParameters, check_plain_text
from natmal.parameters import (
    BOOLEAN,
    create_float_constraint,
    create_integer_constraint,
    declare_parameter,
    format_parameter_name,
)
from natmal.text.tokenizer_config import TokenizerParameters


@dataclass(kw_only=True, eq=False)
class CorpusParameters(TextTableParameters, TokenizerParameters):
    """How text is read, split into tokens and counted."""

    group_column: Column | None = declare_parameter(
        None, COLUMN, "for a log with one event per row: make a sequence of each value's rows"
    )
    order_column: Column | None = declare_parameter(
        None, COLUMN, "the numbers or dates that order a group's events (default: the row order)"
    )
    plain_text: bool = declare_parameter(
        False, BOOLEAN, "read lines as they are, even if they form a table"
    )
    phrases: bool = declare_parameter(
        False, BOOLEAN, "join collocations: new york becomes new_york"
    )
    phrase_threshold: float = declare_parameter(
        0.5, create_float_constraint(0, 1), "the minimum NPMI of a phrase"
    )
    phrase_passes: int = declare_parameter(
        2, create_integer_constraint(1, 8), "each pass can double the length of a phrase"
    )
    min_count: int = declare_parameter(
        5, create_integer_constraint(1), "exclude words that occur less often than this"
    )
    max_vocab: int | None = declare_parameter(
        None, create_integer_constraint(1), "keep only this many of the most frequent words"
    )

    def validate_parameters(self) -> None:
        super().validate_parameters()
        for name in ("phrase_threshold", "phrase_passes"):
            if getattr(self, name) != getattr(CorpusParameters, name) and not self.phrases:
                raise SettingError(
                    f"{format_parameter_name(name)} needs {format_parameter_name('phrases')}."
                )
        if self.order_column is not None and self.group_column is None:
            raise SettingError(
                f"{format_parameter_name('order_column')} needs "
                f"{format_parameter_name('group_column')}."
            )
        check_plain_text(self, self.plain_text, "group_column")
