"""The parameters of a `Classifier`, and which of them apply to which model."""

from collections import defaultdict
from dataclasses import dataclass, fields
from typing import Any

from natmal.datasets.labeled_text.layout import LabeledTextParameters
from natmal.errors import SettingError
from natmal.io.files import PathLike
from natmal.parameters import (
    BOOLEAN,
    PATH,
    POSITIVE,
    Constraint,
    RuntimeParameters,
    convert_numpy_scalars,
    create_choice_constraint,
    create_float_constraint,
    create_integer_constraint,
    declare_parameter,
    format_parameter_name,
)
from natmal.text.tokenizer import TokenizerFunction
from natmal.text.tokenizer_config import TOKENIZER, TokenizerParameters
from natmal.vectors.validation import FILE_OR_VECTORS
from natmal.vectors.vectors import Vectors

# None disables a hyperparameter, or derives it from the data.
_NEURAL = {"epochs": None, "patience": None, "batch_size": None, "device": None}
_SEQUENCE = _NEURAL | {
    "vectors": None,
    "freeze": False,
    "dim": 100,
    "char_ngrams": 4,
    "hidden": 64,
    "layers": 1,
    "dropout": 0.5,
    "lr": 0.006,
    "max_length": 400,
}
_RECURRENT = _SEQUENCE | {"directions": 2, "pooling": "attention"}
DEFAULTS: dict[str, dict[str, Any]] = {
    "linear": {"word_ngrams": 2, "char_ngrams": 5, "cost": 1.0},
    "nb": {"word_ngrams": 1, "char_ngrams": 0, "smoothing": 1.0},
    "rnn": _RECURRENT,
    "lstm": _RECURRENT,
    "gru": _RECURRENT,
    "transformer": _SEQUENCE | {"layers": 2, "lr": 0.002},
    "pretrained": _NEURAL
    | {
        "base": "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
        "lr": 0.0001,
        "max_length": 256,
    },
}

# These describe one machine or one training run, so a model file does not store them.
_UNSTORED_PARAMETERS = ("vectors", "freeze", "device")

_BASE = Constraint("a model name or a directory", PATH.accepts)


def list_stored_parameters(model: str) -> list[str]:
    """Return the keys of `settings` in the file of a `model`, in the order they are written."""
    names = [name for name in DEFAULTS[model] if name not in _UNSTORED_PARAMETERS]
    return ["model", "min_df", "seed", *names]


def _declare_hyperparameter(name: str, constraint: Constraint, help_text: str) -> Any:
    """Declare a parameter whose default depends on the model. Its help lists those models."""
    models_by_default = defaultdict(list)
    for model, model_defaults in DEFAULTS.items():
        if name in model_defaults:
            models_by_default[model_defaults[name]].append(model)
    groups = {value: ", ".join(models) for value, models in models_by_default.items()}
    if None in groups or constraint is BOOLEAN:
        return declare_parameter(None, constraint, f"[{', '.join(groups.values())}] {help_text}")
    defaults = "; ".join(f"{value} for {models}" for value, models in groups.items())
    return declare_parameter(None, constraint, f"{help_text} (default: {defaults})")


@dataclass(kw_only=True, eq=False, repr=False)
class ClassifierParameters(RuntimeParameters, LabeledTextParameters, TokenizerParameters):
    """A hyperparameter that is None takes the default of the model."""

    model: str = declare_parameter(
        "linear", create_choice_constraint(*DEFAULTS), ", ".join(DEFAULTS)
    )
    tokenizer: str | TokenizerFunction | None = declare_parameter(  # type: ignore[assignment]
        None, TOKENIZER, "words, space or kiwi (default: words, or that of --vectors)"
    )
    word_ngrams: int | None = _declare_hyperparameter(
        "word_ngrams", create_integer_constraint(0, 16), "the maximum word n-gram length"
    )
    char_ngrams: int | None = _declare_hyperparameter(
        "char_ngrams", create_integer_constraint(0, 16), "the maximum character n-gram length"
    )
    min_df: int = declare_parameter(
        1, create_integer_constraint(1), "exclude n-grams that are in fewer texts than this"
    )
    smoothing: float | None = _declare_hyperparameter(
        "smoothing", create_float_constraint(0, 1e6), "the pseudocount that is added to every count"
    )
    cost: float | None = _declare_hyperparameter(
        "cost", create_float_constraint(1e-4, 1e4), "the inverse regularization strength, C"
    )
    vectors: PathLike | Vectors | None = _declare_hyperparameter(
        "vectors",
        FILE_OR_VECTORS,
        "initialize the embedding from these vectors, with their tokenizer",
    )
    freeze: bool | None = _declare_hyperparameter("freeze", BOOLEAN, "do not update --vectors")
    base: PathLike | None = _declare_hyperparameter(
        "base", _BASE, "a Hugging Face encoder: OWNER/NAME, OWNER/NAME@REVISION or a directory"
    )
    dim: int | None = _declare_hyperparameter(
        "dim", create_integer_constraint(1, 4096), "the embedding dimension"
    )
    hidden: int | None = _declare_hyperparameter(
        "hidden", create_integer_constraint(1, 2048), "the hidden size of a layer"
    )
    layers: int | None = _declare_hyperparameter(
        "layers", create_integer_constraint(1, 12), "the number of layers"
    )
    directions: int | None = _declare_hyperparameter(
        "directions", create_integer_constraint(1, 2), "1 is unidirectional, 2 bidirectional"
    )
    pooling: str | None = _declare_hyperparameter(
        "pooling",
        create_choice_constraint("last", "attention"),
        "last state, or attention over all",
    )
    dropout: float | None = _declare_hyperparameter(
        "dropout",
        create_float_constraint(0, 0.95),
        "the fraction of activations that training drops",
    )
    lr: float | None = _declare_hyperparameter("lr", POSITIVE, "the peak learning rate")
    epochs: int | None = _declare_hyperparameter(
        "epochs",
        create_integer_constraint(1),
        "the maximum number of passes over the rows (default: more for fewer rows)",
    )
    patience: int | None = _declare_hyperparameter(
        "patience",
        create_integer_constraint(1),
        "stop after this many epochs without improvement (default: 3, or 300 batches)",
    )
    batch_size: int | None = _declare_hyperparameter(
        "batch_size",
        create_integer_constraint(1, 65_536),
        "rows in a batch (default: fewer for fewer rows)",
    )
    max_length: int | None = _declare_hyperparameter(
        "max_length", create_integer_constraint(4, 4096), "truncate each text to this many tokens"
    )
    no_holdout: bool = declare_parameter(
        False, BOOLEAN, "hold out no rows for a report or for early stopping"
    )
    seed: int = declare_parameter(
        0, create_integer_constraint(0), "selects the held-out rows, and a network's random numbers"
    )

    def validate_parameters(self) -> None:
        super().validate_parameters()
        other_names = set().union(*DEFAULTS.values()) - DEFAULTS[self.model].keys()
        invalid_names = sorted(name for name in other_names if getattr(self, name) is not None)
        if self.model == "pretrained":
            invalid_names += self.list_explicit_tokenizer_parameters()
            invalid_names += ["min_df"] if self.min_df != 1 else []
        if invalid_names:
            raise SettingError(
                f"{format_parameter_name(invalid_names[0])} does not apply to --model {self.model}."
            )
        if self.model == "transformer" and (self.hidden or 0) % 4:
            raise SettingError(
                f"{format_parameter_name('hidden')} must be a multiple of 4: there are 4 heads."
            )

    def list_explicit_tokenizer_parameters(self) -> list[str]:
        """Return the names of the tokenizer parameters that are set."""
        names = [field.name for field in fields(TokenizerParameters) if field.name != "threads"]
        return [name for name in names if getattr(self, name) is not None]

    def resolve_hyperparameters(self) -> dict[str, Any]:
        """Return the hyperparameters of `model`, with defaults for those that are None."""
        explicit_values = {name: value for name, value in vars(self).items() if value is not None}
        return convert_numpy_scalars(
            {name: explicit_values.get(name, value) for name, value in DEFAULTS[self.model].items()}
        )
