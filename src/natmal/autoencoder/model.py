"""A trained autoencoder and its model file, which docs/model-file.md specifies."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from natmal.autoencoder import training
from natmal.autoencoder.config import AutoencoderParameters, resolve_dim
from natmal.autoencoder.latent_mixture import LatentMixture
from natmal.autoencoder.network import KEY_MAP, AutoencoderNetwork
from natmal.autoencoder.preprocessing import Preprocessor
from natmal.datasets.labels import match_labels
from natmal.datasets.numeric_dataset import NumericDataset
from natmal.datasets.numeric_options import TableLayout, format_label
from natmal.errors import InputError
from natmal.io import container
from natmal.io.files import PathLike
from natmal.neural.history import History
from natmal.neural.serialization import load_network, write_weights
from natmal.parameters import RuntimeParameters, format_parameter_name
from natmal.utils.arrays import Array, Float32Array, Int64Array

KIND = "autoencoder"
VERSION = 1

STORED_PARAMETERS = ("kind", "hidden", "epochs", "batch_size", "lr", "beta", "size", "seed", "dim")
_MAX_OUTPUT_ELEMENT_COUNT = 1 << 28


@dataclass(frozen=True)
class AutoencoderModel:
    """The state of a trained `Autoencoder`.

    Attributes
    ----------
    settings : dict
        The parameters of training.
    preprocessor : Preprocessor
        The shape and scaling of the samples.
    classes : list of str
        The labels of a CVAE. Empty for the other kinds.
    network : torch.nn.Module
        The encoder and the decoder.
    latent_mixture : LatentMixture
        The Gaussian mixture that new latent vectors are drawn from.
    history : History
        The losses per epoch.
    sample_count : int
        Number of training samples.
    variance_kept : float or None
        Explained variance of the held-out samples, or None if there were too few.
    """

    settings: dict[str, Any]
    preprocessor: Preprocessor
    classes: list[str]
    network: AutoencoderNetwork
    latent_mixture: LatentMixture
    history: History
    sample_count: int
    variance_kept: float | None

    @property
    def max_output_count(self) -> int:
        """The maximum number of samples that one call may generate, which bounds its memory."""
        return _MAX_OUTPUT_ELEMENT_COUNT // max(math.prod(self.preprocessor.shape), 64)

    def encode(
        self, samples: Array, class_indices: Int64Array, runtime: RuntimeParameters
    ) -> Float32Array:
        """Return the centered latent vectors of preprocessed samples."""
        latents = training.encode_samples(self.network, samples, class_indices, runtime)
        return _check_finite(latents - self.latent_mixture.center, "samples")

    def decode(self, latents: Array, classes: Array, runtime: RuntimeParameters) -> Array:
        """Return the samples of centered latent vectors, in the units of the training data."""
        rows = training.decode_latents(
            self.network, latents + self.latent_mixture.center, classes, runtime
        )
        return self.preprocessor.inverse_transform(_check_finite(rows, "latent vectors"))

    def interpolate_samples(
        self,
        endpoints: Array,
        class_indices: Int64Array,
        step_count: int,
        runtime: RuntimeParameters,
    ) -> Array:
        """Interpolate between two preprocessed samples, in latent space and in input space."""
        weights = np.linspace([1, 0], [0, 1], step_count, dtype=np.float32)
        class_weights = weights @ np.eye(len(self.classes) or 1, dtype=np.float32)[class_indices]
        latents = weights @ self.encode(endpoints, class_indices, runtime)
        input_path = self.preprocessor.inverse_transform(
            weights @ training.flatten_samples(endpoints)
        )
        return np.stack([self.decode(latents, class_weights, runtime), input_path])

    def get_class_indices(self, labels: list[str]) -> Int64Array:
        """Return each label's class index. An exact match takes precedence over a variant."""
        names, indices = match_labels(self.classes, labels)
        if unseen := names[len(self.classes) :]:
            raise InputError(f"The model has no class {unseen[0]!r}. {self._format_classes()}")
        return indices

    def broadcast_labels(self, label: object, count: int) -> Int64Array:
        """Return the class indices of `count` new samples, from one label or one per sample."""
        if not self.classes:
            if label is not None:
                raise InputError(
                    f"Only a cvae accepts a label. Train with {format_parameter_name('kind')} cvae."
                )
            return np.zeros(count, np.int64)
        if label is None:
            raise InputError(
                f"A cvae needs a {format_parameter_name('label')}. {self._format_classes()}"
            )
        labels = np.array(label, object).ravel().tolist()
        if len(labels) not in (1, count):
            raise InputError(f"Pass one label or {count:,}, not {len(labels):,}.")
        names = [name if name in self.classes else format_label(name) for name in labels]
        return np.resize(self.get_class_indices(names), count)

    def _format_classes(self) -> str:
        return f"It has {', '.join(self.classes[:30])}{', ...' if self.classes[30:] else '.'}"

    def save(self, path: PathLike) -> None:
        """Write the model file."""
        metadata = {
            "settings": self.settings,
            "shape": self.preprocessor.shape,
            "original": self.preprocessor.original_shape,
            **self.preprocessor.layout.to_metadata(),
            "classes": self.classes,
            "history": self.history.to_dict(),
            "items": self.sample_count,
            "variance_kept": self.variance_kept,
        }
        tensors: dict[str, Array] = {
            "latent.centre": self.latent_mixture.center,
            "latent.owners": self.latent_mixture.component_classes,
            "latent.shares": self.latent_mixture.component_weights,
            "latent.means": self.latent_mixture.means,
            "latent.axes": self.latent_mixture.axes,
            "offset": self.preprocessor.offset,
            "scale": self.preprocessor.scale,
        }
        contents = container.Container(KIND, VERSION, metadata, tensors)
        write_weights(self.network, KEY_MAP, contents)
        container.save(path, contents)

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Read a model file, ignoring unknown fields and tensors."""
        contents = container.load(path, KIND, VERSION, "autoencoder train")
        with container.translate_parse_errors(str(path)):
            metadata = contents.metadata
            settings = {name: metadata["settings"][name] for name in STORED_PARAMETERS}
            parameters = AutoencoderParameters(**settings)
            parameters.validate_parameters()
            shape, original = (tuple(map(int, metadata[key])) for key in ("shape", "original"))
            dim, class_count = resolve_dim(parameters.dim, shape), len(metadata["classes"]) or 1
            offset, scale = (_load_tensor(contents, key, -1) for key in ("offset", "scale"))
            return cls(
                settings,
                Preprocessor(shape, offset, scale, TableLayout.from_metadata(metadata), original),
                metadata["classes"],
                load_network(
                    lambda: AutoencoderNetwork(shape, dim, parameters.hidden, class_count),
                    KEY_MAP,
                    contents,
                ),
                _load_mixture(contents, dim, class_count),
                History.from_dict(metadata["history"]),
                metadata["items"],
                metadata["variance_kept"],
            )


def _load_mixture(contents: container.Container, dim: int, class_count: int) -> LatentMixture:
    component_classes = _load_tensor(contents, "latent.owners", -1)
    component_count = len(component_classes)
    weights = _load_tensor(contents, "latent.shares", component_count)
    if set(component_classes.tolist()) != set(range(class_count)) or not (weights > 0).all():
        raise ValueError(f"the latent mixture does not match {class_count} classes")
    means = _load_tensor(contents, "latent.means", component_count, dim)
    axes = _load_tensor(contents, "latent.axes", component_count, dim, dim)
    center = _load_tensor(contents, "latent.centre", dim)
    return LatentMixture(center, component_classes, weights, means, axes)


def _load_tensor(contents: container.Container, key: str, *shape: int) -> Array:
    tensor = np.array(contents.tensors[key]).reshape(shape)
    if not np.isfinite(tensor).all():
        raise ValueError(f"{key} contains NaN or infinity")
    return tensor


def require_labels(dataset: NumericDataset) -> list[str]:
    """Return the label of every sample, or raise `InputError`: a CVAE needs all of them."""
    if dataset.labels is None:
        raise InputError(
            f"A cvae needs a label for each sample, and found none for {dataset.source}. Pass "
            f"{format_parameter_name('labels')} or {format_parameter_name('label_column')}, or a "
            "directory for each class."
        )
    if "" in dataset.labels:
        raise InputError(
            f"Sample {dataset.get_id(dataset.labels.index(''))} of {dataset.source} has no label, "
            "which a cvae needs. Add a label or remove the sample."
        )
    return dataset.labels


def _check_finite(values: Float32Array, input_name: str) -> Float32Array:
    if not np.isfinite(values).all():
        raise InputError(f"Some {input_name} are NaN, or far outside the range of training.")
    return values
