"""The groups of parameters that embedding models share. They hold fields and checks only."""

import re
from dataclasses import dataclass, field, fields
from typing import Any

from natmal.errors import SettingError
from natmal.io.files import PathLike
from natmal.parameters import (
    BOOLEAN,
    PATH,
    POSITIVE,
    Constraint,
    Parameters,
    create_choice_constraint,
    create_float_constraint,
    create_integer_constraint,
    declare_parameter,
    format_parameter_name,
)
from natmal.text.config import CorpusParameters
from natmal.vectors.validation import FILE_OR_VECTORS
from natmal.vectors.vectors import Vectors

_RAY_ADDRESS = Constraint(
    "local, auto, or the HOST:PORT that `ray start --head` printed",
    lambda value: isinstance(value, str) and bool(re.fullmatch(r"local|auto|[^/\s]+:\d+", value)),
)


# `init` overrides a default but not an equal value from the caller. The type of the value records
# the difference, so that it survives `get_params`, `clone` and pickling. `bool` cannot be
# subclassed, so Boolean parameters that `init` overrides default to None.
class DefaultInt(int):
    """An integer default that the vectors passed as `init` may override."""


class DefaultStr(str):
    """A string default that the vectors passed as `init` may override."""


def is_explicit(value: object) -> bool:
    """Return whether the caller chose `value` for a parameter that `init` may override."""
    return value is not None and not isinstance(value, DefaultInt | DefaultStr)


def unwrap_default(value: Any) -> Any:
    """Convert a `DefaultInt` or `DefaultStr` to its built-in type, and return others unchanged."""
    if isinstance(value, DefaultInt):
        return int(value)
    return str(value) if isinstance(value, DefaultStr) else value


def _redeclare_as_inheritable(name: str, default_type: type[DefaultInt | DefaultStr]) -> Any:
    original: Any = next(item for item in fields(CorpusParameters) if item.name == name)
    return field(default=default_type(original.default), metadata=original.metadata)


@dataclass(kw_only=True, eq=False)
class EmbeddingParameters(CorpusParameters):
    """The parameters of every embedding model."""

    dim: int = declare_parameter(
        DefaultInt(100), create_integer_constraint(1), "the length of a vector"
    )
    seed: int | None = declare_parameter(
        None, create_integer_constraint(0), "makes the run reproducible (default: a random seed)"
    )


@dataclass(kw_only=True, eq=False)
class CheckpointParameters(Parameters):
    """The parameters of models whose training can be resumed."""

    checkpoint: PathLike | None = declare_parameter(
        None, PATH, "a directory for checkpoints, from which the same call resumes"
    )
    checkpoint_every: float = declare_parameter(
        300.0, create_float_constraint(0, 1e9), "seconds between two checkpoints"
    )

    def validate_parameters(self) -> None:
        super().validate_parameters()
        is_interval_set = self.checkpoint_every != CheckpointParameters.checkpoint_every
        if is_interval_set and self.checkpoint is None:
            raise SettingError(
                f"{format_parameter_name('checkpoint_every')} needs "
                f"{format_parameter_name('checkpoint')}."
            )


@dataclass(kw_only=True, eq=False)
class WindowParameters(CheckpointParameters, EmbeddingParameters):
    """The parameters that word2vec and fastText share."""

    tokenizer: Any = _redeclare_as_inheritable("tokenizer", DefaultStr)  # noqa: RUF009
    min_count: int = _redeclare_as_inheritable("min_count", DefaultInt)
    init: PathLike | Vectors | None = declare_parameter(
        None, FILE_OR_VECTORS, "vectors in any format to start from; all their words are kept"
    )
    freeze: bool = declare_parameter(False, BOOLEAN, "with --init: train the new words only")
    ray: str | None = declare_parameter(
        None, _RAY_ADDRESS, "train on the Ray cluster at HOST:PORT; auto finds it, local starts one"
    )
    workers: int | None = declare_parameter(
        None,
        create_integer_constraint(1, 1024),
        "with --ray: the number of workers (default: one per machine)",
    )
    window: int = declare_parameter(
        DefaultInt(5),
        create_integer_constraint(1, 1_000_000),
        "the maximum number of context words on each side",
    )
    fixed_window: bool | None = declare_parameter(
        None, BOOLEAN, "always use the full window, so that near and far words have equal weight"
    )
    epochs: int | None = declare_parameter(
        None,
        create_integer_constraint(1),
        "passes over the corpus (default: 5, and more for a small corpus)",
    )
    lr: float | None = declare_parameter(
        None,
        POSITIVE,
        "the initial learning rate (default: 0.05, and 0.1 for CBOW; half that if hierarchical)",
    )
    sample: float | None = declare_parameter(
        None,
        create_float_constraint(0, 1),
        "subsample words whose relative frequency exceeds this threshold; 0 is off "
        "(default: 3e-4, and 1e-4 for CBOW and fasttext, or 1 / words if that is more; "
        "0 for a tiny corpus)",
    )
    loss: str = declare_parameter(
        "negative",
        create_choice_constraint("negative", "hierarchical", "softmax"),
        "negative, hierarchical or softmax",
    )
    negative: int | None = declare_parameter(
        None, create_integer_constraint(1, 10_000), "negative samples per target (default: 5)"
    )
    ns_exponent: float | None = declare_parameter(
        None,
        create_float_constraint(-2, 2),
        "negative samples are drawn by word counts to this power (default: 0.75)",
    )

    def validate_parameters(self) -> None:
        super().validate_parameters()
        if self.freeze and self.init is None:
            raise SettingError(
                f"{format_parameter_name('freeze')} needs {format_parameter_name('init')}."
            )
        if self.ray is None and self.workers is not None:
            raise SettingError(
                f"{format_parameter_name('workers')} needs {format_parameter_name('ray')}. "
                f"For the cores of one machine, use {format_parameter_name('threads')}."
            )
        # Phrases are found from bigram counts, which no worker has for the whole corpus.
        if self.ray is not None and (self.phrases or self.loss == "softmax"):
            feature = "phrases (--phrases)" if self.phrases else "loss (--loss) softmax"
            raise SettingError(
                f"{feature} works on one machine only, not with {format_parameter_name('ray')}."
            )
        for name in ("negative", "ns_exponent"):
            if getattr(self, name) is not None and self.loss != "negative":
                raise SettingError(
                    f"{format_parameter_name(name)} does not apply to the {self.loss} loss."
                )
