"""The interfaces between `Classifier` and its models.

To add a model, implement `ClassifierBackend` in `backends/`, register it in `backends/registry.py`
and list its hyperparameters in `config.DEFAULTS`.
"""

from dataclasses import dataclass, field
from typing import Any, Protocol

from natmal.classification.config import ClassifierParameters
from natmal.datasets.splits import Fold
from natmal.features.attribution import Reason
from natmal.io.container import Container
from natmal.neural.history import History
from natmal.parameters import RuntimeParameters
from natmal.text.text_batch import TextBatch
from natmal.text.tokenizer import Tokenizer
from natmal.utils.arrays import Float64Array, Int64Array


class ClassifierModel(Protocol):
    """A trained model, which identifies classes by index."""

    @property
    def tokenizer(self) -> Tokenizer | None:
        """The tokenizer, or None if the model has a subword tokenizer of its own."""

    @property
    def history(self) -> History:
        """The losses per epoch, which are empty for a model without epochs."""

    def compute_logits(self, texts: TextBatch, runtime: RuntimeParameters) -> Float64Array:
        """Return the scores before softmax, with shape (text_count, class_count)."""

    def explain_predictions(
        self, texts: TextBatch, class_pairs: Int64Array, topn: int, runtime: RuntimeParameters
    ) -> list[list[Reason]]:
        """Return the `topn` features of text `i` that most favor the first of `class_pairs[i]`."""

    def count_truncated_texts(self, texts: TextBatch) -> int:
        """Return the number of texts that exceed the model's maximum input length."""

    def write_to_container(self, container: Container) -> None:
        """Add the model's tensors and metadata to `container`."""


@dataclass(frozen=True)
class TrainingResult:
    """The output of `ClassifierBackend.train_model`."""

    model: ClassifierModel
    train_row_count: int  # of the returned model
    folds: list[Fold]
    validation_logits: Float64Array  # of the held-out rows of `folds`, concatenated
    resolved_settings: dict[str, Any] = field(default_factory=dict)  # override the stored settings


class ClassifierBackend[Config](Protocol):
    """Trains and loads one family of models, with hyperparameters of the type `Config`."""

    def create_config(self, parameters: ClassifierParameters, has_tokens: bool) -> Config:
        """Resolve the estimator's parameters. `has_tokens` is true for token lists as input."""

    def train_model(
        self, config: Config, texts: TextBatch, class_indices: Int64Array
    ) -> TrainingResult:
        """Train a model, and score held-out rows that have no duplicate among its training rows."""

    def load_model(self, container: Container, class_count: int) -> ClassifierModel:
        """Restore the model that `ClassifierModel.write_to_container` wrote."""
