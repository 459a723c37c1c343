"""The backends for neural models. PyTorch is imported only to train or load one."""

from dataclasses import replace
from typing import Any

from natmal.classification.backend import ClassifierModel, TrainingResult
from natmal.classification.config import DEFAULTS, ClassifierParameters
from natmal.errors import SettingError
from natmal.io.container import Container
from natmal.neural.text.config import (
    Architecture,
    PretrainedConfig,
    SequenceConfig,
    TrainingConfig,
)
from natmal.parameters import format_parameter_name
from natmal.text.text_batch import TextBatch
from natmal.text.tokenizer import Tokenizer
from natmal.utils.arrays import Int64Array
from natmal.utils.dependencies import require_extra
from natmal.utils.resources import resolve_thread_count
from natmal.vectors.validation import resolve_vectors
from natmal.vectors.vectors import Vectors


class SequenceBackend:
    """`model="rnn"`, `"lstm"`, `"gru"` and `"transformer"`."""

    def create_config(self, parameters: ClassifierParameters, has_tokens: bool) -> SequenceConfig:
        require_extra(f"--model {parameters.model}")
        training = _create_training_config(parameters)
        vectors, tokenizer = _resolve_initial_vectors(parameters, has_tokens)
        settings: dict[str, Any] = parameters.resolve_hyperparameters() | {
            "model": parameters.model
        }
        if vectors is not None:
            settings["dim"] = vectors.dim
        return SequenceConfig(
            training=training,
            architecture=Architecture.from_settings(settings),
            tokenizer=tokenizer,
            vectors=vectors,
            freeze=settings["freeze"],
            max_ngram_length=0 if settings["freeze"] else settings["char_ngrams"],
            min_df=parameters.min_df,
        )

    def train_model(
        self, config: SequenceConfig, texts: TextBatch, class_indices: Int64Array
    ) -> TrainingResult:
        from natmal.neural.text.sequence_classifier import train_sequence_classifier

        model, fold, logits = train_sequence_classifier(config, texts, class_indices)
        settings = {"dim": config.architecture.dim, "char_ngrams": config.max_ngram_length}
        return TrainingResult(model, len(fold.train), [fold], logits, settings)

    def load_model(self, container: Container, class_count: int) -> ClassifierModel:
        require_extra("This model")
        from natmal.neural.text.sequence_classifier import SequenceClassifier

        return SequenceClassifier.from_container(container, class_count)


class PretrainedBackend:
    """`model="pretrained"`."""

    def create_config(self, parameters: ClassifierParameters, has_tokens: bool) -> PretrainedConfig:
        require_extra("--model pretrained", "pretrained")
        base = parameters.resolve_hyperparameters()["base"]
        return PretrainedConfig(_create_training_config(parameters), base)

    def train_model(
        self, config: PretrainedConfig, texts: TextBatch, class_indices: Int64Array
    ) -> TrainingResult:
        from natmal.neural.text.pretrained import fine_tune_encoder

        model, fold, logits = fine_tune_encoder(config, texts, class_indices)
        settings = {"base": model.base_name, "max_length": model.max_length}
        return TrainingResult(model, len(fold.train), [fold], logits, settings)

    def load_model(self, container: Container, class_count: int) -> ClassifierModel:
        require_extra("This model", "pretrained")
        from natmal.neural.text.pretrained import PretrainedClassifier

        return PretrainedClassifier.from_container(container, class_count)


def check_has_embedding(model: str) -> None:
    """Raise `SettingError` unless the model named `model` learns word vectors."""
    if "dim" not in DEFAULTS[model]:
        names = ", ".join(name for name, defaults in DEFAULTS.items() if "dim" in defaults)
        raise SettingError(f"--model {model} learns no word vectors. Use one of {names}.")


def _create_training_config(parameters: ClassifierParameters) -> TrainingConfig:
    from natmal.neural.device import resolve_device

    resolve_device(parameters.device)  # fail before vectors or an encoder are loaded
    hyperparameters = parameters.resolve_hyperparameters()
    return TrainingConfig(
        learning_rate=hyperparameters["lr"],
        max_length=hyperparameters["max_length"],
        batch_size=hyperparameters["batch_size"],
        epoch_count=hyperparameters["epochs"],
        patience=hyperparameters["patience"],
        use_holdout=not parameters.no_holdout,
        seed=parameters.seed,
        device=parameters.device,
        thread_count=resolve_thread_count(parameters.threads),
    )


def _resolve_initial_vectors(
    parameters: ClassifierParameters, has_tokens: bool
) -> tuple[Vectors | None, Tokenizer]:
    """Return the vectors that initialize the embedding, if any, and the tokenizer."""
    if parameters.vectors is None:
        if parameters.freeze:
            raise SettingError(
                f"{format_parameter_name('freeze')} needs {format_parameter_name('vectors')}."
            )
        return None, parameters.create_tokenizer(has_tokens)
    vectors = resolve_vectors(parameters.vectors, mmap=None)
    if parameters.dim not in (None, vectors.dim):
        raise SettingError(
            f"{format_parameter_name('dim')} is {parameters.dim}, but the vectors have "
            f"dim={vectors.dim}. Omit dim or set it to {vectors.dim}."
        )
    explicit_names, kind = parameters.list_explicit_tokenizer_parameters(), vectors.tokenizer.kind
    # Files of other tools store no tokenizer, and a Python function cannot be stored.
    if explicit_names and kind in ("space", "callable"):
        resolved = replace(parameters, tokenizer=parameters.tokenizer or "space")
        return vectors, resolved.create_tokenizer(has_tokens)
    for name in explicit_names:
        if name != "tokenizer" or parameters.tokenizer != kind:
            raise SettingError(
                f"The vectors store their own tokenizer, {kind}. Omit "
                f"{format_parameter_name(name)}."
            )
    return vectors, vectors.tokenizer
