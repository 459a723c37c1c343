"""Resolve a window model's parameters to the values that one run uses."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from natmal.embeddings.training.parameters import WindowParameters, is_explicit
from natmal.errors import SettingError
from natmal.parameters import format_parameter_name
from natmal.utils.arrays import Float64Array
from natmal.utils.resources import resolve_thread_count
from natmal.vectors.vectors import Vectors

# Output weights start at zero, and until about this many tokens have been trained a model predicts
# little more than word frequencies. Only a corpus of under 1,200 tokens needs extra epochs for it.
_MIN_TRAINED_TOKEN_COUNT = 60_000
_MIN_SUBSAMPLED_TOKEN_COUNT = 1200
_MAX_DEFAULT_EPOCH_COUNT = 2000  # An epoch has a fixed overhead, however short it is.


@dataclass(frozen=True, kw_only=True)
class TrainingConfig:
    """The hyperparameters of a word2vec or fastText run, with every default resolved."""

    dim: int
    cbow: bool
    window: int
    fixed_window: bool
    epochs: int
    lr: float
    sample: float
    loss: str
    negative: int
    ns_exponent: float
    thread_count: int
    is_deterministic: bool
    is_distributed: bool


def resolve_config(
    parameters: WindowParameters, word_counts: Float64Array, *, cbow: bool, default_sample: float
) -> TrainingConfig:
    """Fill in the defaults that depend on the method, the loss and the corpus."""
    # Every word trains the top of the Huffman tree, which therefore needs smaller steps.
    default_lr = (0.1 if cbow else 0.05) / (2 if parameters.loss == "hierarchical" else 1)
    # In a small vocabulary, such as a product catalog, a fixed threshold subsamples every word.
    default_sample = max(default_sample, 1 / len(word_counts))
    # A few sentences have no redundant occurrences, and subsampling would only make the contexts
    # in training differ from those in queries.
    if word_counts.sum() < _MIN_SUBSAMPLED_TOKEN_COUNT:
        default_sample = 0.0
    return TrainingConfig(
        dim=int(parameters.dim),
        cbow=cbow,
        window=parameters.window,
        fixed_window=bool(parameters.fixed_window),
        epochs=parameters.epochs or compute_default_epochs(word_counts.sum()),
        lr=parameters.lr or default_lr,
        sample=default_sample if parameters.sample is None else parameters.sample,
        loss=parameters.loss,
        negative=int(parameters.negative or 5),
        ns_exponent=0.75 if parameters.ns_exponent is None else parameters.ns_exponent,
        thread_count=resolve_thread_count(parameters.threads),
        is_deterministic=parameters.seed is not None,
        is_distributed=parameters.ray is not None,
    )


def compute_default_epochs(token_count: float) -> int:
    """Return the default number of epochs for a corpus of `token_count` tokens."""
    epoch_count = min(max(round(1e4 / math.sqrt(token_count)), 5), 50)
    epoch_count = max(epoch_count, math.ceil(_MIN_TRAINED_TOKEN_COUNT / token_count))
    return min(epoch_count, _MAX_DEFAULT_EPOCH_COUNT)


def infer_method(initial_vectors: Vectors) -> str:
    """Return the method that continues training `initial_vectors` if the user names none."""
    if initial_vectors.subwords:
        return "fasttext"
    return "cbow" if initial_vectors.settings.get("method") == "cbow" else "skipgram"


def inherit_parameters(
    values: Mapping[str, Any], initial_vectors: Vectors, required_values: Mapping[str, Any]
) -> dict[str, Any]:
    """Return the parameter `values`, with their defaults replaced by those of `initial_vectors`.

    An explicit value that differs from its entry in `required_values` raises `SettingError`.
    """
    for name, required_value in required_values.items():
        if is_explicit(values[name]) and values[name] != required_value:
            raise SettingError(
                f"{format_parameter_name(name)} is {values[name]}, but the vectors passed as "
                f"{format_parameter_name('init')} have {name}={required_value}. Omit {name} or "
                f"set it to {required_value}."
            )
    stored, inherited = initial_vectors.settings, {}
    if stored.get("method") in ("skipgram", "cbow", "fasttext"):
        names = ["window", "fixed_window", "min_count"]
        # The output weights are trained anew, so the loss may differ from the stored one.
        if values["loss"] == "negative":
            names += ["negative", "ns_exponent"]
        inherited = {name: stored[name] for name in names if stored.get(name) is not None}
        if stored["method"] == "cbow" or stored.get("cbow"):
            inherited |= {"method": "cbow", "cbow": True}
    return {
        name: value if is_explicit(value) else inherited.get(name, value)
        for name, value in values.items()
    } | dict(required_values)
