"""The resolved hyperparameters of the neural text classifiers. PyTorch is not imported here."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from natmal.io.files import PathLike
from natmal.text.tokenizer import Tokenizer
from natmal.vectors.vectors import Vectors


@dataclass(frozen=True, kw_only=True)
class TrainingConfig:
    """Optimization and runtime parameters. A count that is None is derived from the data."""

    learning_rate: float
    max_length: int
    batch_size: int | None
    epoch_count: int | None
    patience: int | None
    use_holdout: bool
    seed: int
    device: str | None
    thread_count: int


@dataclass(frozen=True, kw_only=True)
class Architecture:
    """The layers of a `SequenceNetwork`."""

    encoder_type: str  # "rnn", "lstm", "gru" or "transformer"
    dim: int
    hidden_size: int
    layer_count: int
    dropout: float
    is_bidirectional: bool  # for recurrent encoders
    use_attention_pooling: bool  # for recurrent encoders

    @classmethod
    def from_settings(cls, settings: Mapping[str, Any]) -> Self:
        """Read the classifier's parameters, named as in the `settings` field of a model file."""
        is_recurrent = settings["model"] != "transformer"
        return cls(
            encoder_type=settings["model"],
            dim=settings["dim"],
            hidden_size=settings["hidden"],
            layer_count=settings["layers"],
            dropout=settings["dropout"],
            is_bidirectional=is_recurrent and settings["directions"] == 2,
            use_attention_pooling=is_recurrent and settings["pooling"] == "attention",
        )


@dataclass(frozen=True, kw_only=True)
class SequenceConfig:
    """The configuration of a `SequenceClassifier`."""

    training: TrainingConfig
    architecture: Architecture
    tokenizer: Tokenizer
    vectors: Vectors | None  # the initial embedding
    freeze: bool
    max_ngram_length: int
    min_df: int


@dataclass(frozen=True)
class PretrainedConfig:
    """The configuration of a `PretrainedClassifier`."""

    training: TrainingConfig
    base: PathLike
