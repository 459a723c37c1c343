"""The backend for each value of the `model` parameter."""

from typing import Any

from natmal.classification.backend import ClassifierBackend
from natmal.classification.backends.neural import PretrainedBackend, SequenceBackend
from natmal.classification.backends.sparse import LinearBackend, NaiveBayesBackend

BACKEND_REGISTRY: dict[str, ClassifierBackend[Any]] = {
    "linear": LinearBackend(),
    "nb": NaiveBayesBackend(),
    **dict.fromkeys(["rnn", "lstm", "gru", "transformer"], SequenceBackend()),
    "pretrained": PretrainedBackend(),
}
