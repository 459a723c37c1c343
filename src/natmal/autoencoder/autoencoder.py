"""The `Autoencoder` estimator, which maps images or numeric rows to latent vectors and back."""

from __future__ import annotations

import logging
import math
import re
import warnings
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, cast

import numpy as np

from natmal.autoencoder.config import AutoencoderParameters, resolve_dim
from natmal.autoencoder.latent_mixture import LatentMixture
from natmal.base import BaseEstimator, accept_keyword_aliases
from natmal.datasets.labels import match_labels
from natmal.datasets.numeric_dataset import NumericDataset
from natmal.datasets.numeric_options import ReadOptions
from natmal.errors import InputError, NatmalWarning, NotFittedError, SettingError
from natmal.io.files import PathLike
from natmal.parameters import create_integer_constraint, document_parameters, format_parameter_name
from natmal.utils.arrays import Array, Int64Array
from natmal.utils.dependencies import require_extra
from natmal.vectors.vectors import Vectors

if TYPE_CHECKING:
    from PIL.Image import Image

    from natmal.autoencoder.model import AutoencoderModel

DEFAULT_SAMPLE_COUNT = 100
DEFAULT_SAMPLE_SEED = 1
DEFAULT_GRID_STEP_COUNT = 15
DEFAULT_INTERPOLATION_STEP_COUNT = 10
_MAX_CLASS_COUNT = 1_000

_logger = logging.getLogger(__name__)


@document_parameters
@dataclass(kw_only=True, eq=False)
class Autoencoder(BaseEstimator, AutoencoderParameters):
    """A plain, variational or conditional variational autoencoder of images or numeric rows.

    It needs the `neural` extra. Decoded samples are arrays in the units of the training data.

    Parameters
    ----------
    {parameters}

    Attributes
    ----------
    losses : list of float
        The training loss per epoch.
    validation_losses : list of float
        The validation loss per epoch.
    classes : list of str
        The labels of a CVAE.
    fitted : AutoencoderModel
        The trained state.

    Examples
    --------
    >>> import numpy as np
    >>> from natmal import Autoencoder
    >>> rows = np.random.default_rng(0).normal(size=(50, 6))
    >>> model = Autoencoder(dim=2, epochs=1).fit(rows)
    >>> model.encode(rows).matrix.shape
    (50, 2)
    """

    _model = cast("AutoencoderModel | None", None)

    @accept_keyword_aliases(X="data", y="labels")
    def fit(self, data: Any, labels: Any = None) -> Self:
        """Train the network, and fit the distribution that `sample` draws from.

        Parameters
        ----------
        data : path-like, list of path-like, array-like or data frame
            An array file, a table, images or a directory of them, or data in memory. Also `X`.
        labels : array-like or path-like, optional
            One label per sample, in place of those in `data`. Only a CVAE uses them. Also `y`.

        Returns
        -------
        self
            The fitted model.

        Raises
        ------
        SettingError
            If a parameter is invalid, or `dim` exceeds the number of features.
        InputError
            If the data cannot be read, or a CVAE lacks labels.
        MissingExtraError
            If the `neural` extra is not installed.
        """
        self.validate_parameters()
        require_extra("An autoencoder", other_modules=["PIL"])
        from natmal.autoencoder import training
        from natmal.autoencoder.model import STORED_PARAMETERS, AutoencoderModel, require_labels
        from natmal.autoencoder.preprocessing import Preprocessor
        from natmal.datasets.numeric_reader import read_dataset
        from natmal.neural.device import resolve_device

        resolve_device(self.device)  # fail before the slow read
        is_conditional = self.kind == "cvae"
        options = ReadOptions(self, requires_labels=is_conditional)
        dataset = read_dataset(data, labels, options, self.size)
        if not (dataset.values != dataset.values[0]).any():
            raise InputError(f"Training needs samples that differ, and {dataset.source} has none.")
        preprocessor = Preprocessor.from_dataset(dataset, self.shape, self.size)
        dim = resolve_dim(self.dim, preprocessor.shape)
        if dim > (feature_count := math.prod(preprocessor.shape)):
            raise SettingError(
                f"{format_parameter_name('dim')} must be at most {feature_count:,} for "
                f"{preprocessor}, not {dim}."
            )
        samples = preprocessor.transform(dataset)
        classes, class_indices = list[str](), np.zeros(len(dataset), np.intp)
        if is_conditional:
            classes, class_indices = _encode_classes(require_labels(dataset), dataset.source)
        class_note = f" in {len(classes):,} classes" if classes else ""
        _logger.info(f"Read {len(dataset):,} {preprocessor}{class_note}. The latent size is {dim}.")
        network, history, explained_variance = training.train_autoencoder(
            samples, class_indices, self
        )
        if explained_variance is not None:
            _logger.info(f"The explained variance of held-out samples is {explained_variance:.1%}.")
        latents = training.encode_samples(network, samples, class_indices, self)
        self._model = AutoencoderModel(
            settings={name: getattr(self, name) for name in STORED_PARAMETERS} | {"dim": dim},
            preprocessor=preprocessor,
            classes=classes,
            network=network,
            latent_mixture=LatentMixture.from_latents(latents, class_indices, self.seed),
            history=history,
            sample_count=len(dataset),
            variance_kept=explained_variance,
        )
        return self

    @property
    def fitted(self) -> AutoencoderModel:
        """The trained state, such as `network` (a PyTorch module) and `variance_kept`."""
        if self._model is None:
            raise NotFittedError(
                "This Autoencoder is not fitted. Call fit or Autoencoder.load first."
            )
        return self._model

    @property
    def losses(self) -> list[float]:
        """The fraction of variance that is unexplained, plus a VAE's KL term, per epoch."""
        return self.fitted.history.losses

    @property
    def validation_losses(self) -> list[float]:
        """The loss on held-out samples, per epoch. It is empty if there were too few samples."""
        return self.fitted.history.validation_losses

    @property
    def classes(self) -> list[str]:
        """The labels of a CVAE, with 2 before 10. It is empty for the other kinds."""
        return list(self.fitted.classes)

    @accept_keyword_aliases(X="data", y="labels")
    def encode(self, data: Any, labels: Any = None) -> Vectors:
        """Return the latent vector of each sample.

        Parameters
        ----------
        data : path-like, list of path-like, array-like or data frame
            As for `fit`. A table is read like the training table. Also `X`.
        labels : array-like or path-like, optional
            One label per sample, which a CVAE needs unless `data` has them. Also `y`.

        Returns
        -------
        Vectors
            Keyed by the samples' file names or ids, or else by their indices.

        Raises
        ------
        InputError
            If the data cannot be read, or does not match the training data.
        """
        return self.encode_with_labels(data, labels)[0]

    @accept_keyword_aliases(X="data", y="labels")
    def encode_with_labels(self, data: Any, labels: Any = None) -> tuple[Vectors, list[str] | None]:
        """Return the latent vectors and the labels, for example to color a plot.

        Parameters
        ----------
        data : path-like, list of path-like, array-like or data frame
            As for `encode`. Also `X`.
        labels : array-like or path-like, optional
            As for `encode`. Also `y`.

        Returns
        -------
        vectors : Vectors
            As from `encode`.
        labels : list of str or None
            One label per sample, or None if the samples have no labels.
        """
        dataset, samples, class_indices = self._read_samples(data, labels)
        latents = self.fitted.encode(samples, class_indices, self)
        settings = {"autoencoder": self.fitted.settings}
        return Vectors(_list_keys(dataset), latents, settings=settings), dataset.labels

    def decode(self, codes: Any, label: Any = None) -> Array:
        """Return the sample of each latent vector.

        Parameters
        ----------
        codes : Vectors or array-like of shape (n_samples, dim) or (dim,)
            The latent vectors.
        label : label or sequence of labels, optional
            For a CVAE: one label, or one per vector.

        Returns
        -------
        ndarray of shape (n_samples, ...)
            Rows or images.

        Raises
        ------
        InputError
            If `codes` has the wrong shape, or `label` does not match the model.
        """
        model = self.fitted
        from natmal.datasets.numeric_reader import convert_to_array

        matrix = codes.matrix if isinstance(codes, Vectors) else codes
        latents, dim = np.atleast_2d(convert_to_array(matrix, "codes")), model.settings["dim"]
        if latents.shape[1:] != (dim,) or not len(latents) or latents.dtype.kind not in "uif":
            raise InputError(
                f"codes must be rows of {dim} numbers, not {latents.dtype} values of the shape "
                f"{latents.shape}."
            )
        return model.decode(latents, model.broadcast_labels(label, len(latents)), self)

    @accept_keyword_aliases(X="data", y="labels")
    def reconstruct(self, data: Any, labels: Any = None) -> Array:
        """Encode and decode each sample.

        Parameters
        ----------
        data : path-like, list of path-like, array-like or data frame
            As for `encode`. Also `X`.
        labels : array-like or path-like, optional
            As for `encode`. Also `y`.

        Returns
        -------
        ndarray of shape (n_samples, ...)
            The reconstructions.
        """
        _, samples, class_indices = self._read_samples(data, labels)
        latents = self.fitted.encode(samples, class_indices, self)
        return self.fitted.decode(latents, class_indices, self)

    def sample(
        self,
        count: int = DEFAULT_SAMPLE_COUNT,
        label: Any = None,
        *,
        seed: int = DEFAULT_SAMPLE_SEED,
    ) -> Array:
        """Generate new samples.

        Parameters
        ----------
        count : int, default=100
            Number of samples.
        label : label or sequence of labels, optional
            For a CVAE: one label, or one per sample.
        seed : int, default=1
            The random seed.

        Returns
        -------
        ndarray of shape (count, ...)
            Rows or images.
        """
        model = self.fitted
        create_integer_constraint(1, model.max_output_count).check("count", count)
        create_integer_constraint(0).check("seed", seed)
        class_indices = model.broadcast_labels(label, count)
        return model.decode(
            model.latent_mixture.sample_latents(class_indices, seed), class_indices, self
        )

    def grid(self, steps: int = DEFAULT_GRID_STEP_COUNT, label: Any = None) -> Array:
        """Decode a grid over the first two principal axes of the latent space.

        Parameters
        ----------
        steps : int, default=15
            Number of samples per side.
        label : label, optional
            For a CVAE: the class.

        Returns
        -------
        ndarray of shape (steps * steps, ...)
            Rows or images, in row-major order.

        Raises
        ------
        SettingError
            If the model's `dim` is 1.
        """
        model = self.fitted
        create_integer_constraint(2, math.isqrt(model.max_output_count)).check("steps", steps)
        if model.settings["dim"] < 2:
            raise SettingError(
                f"A grid needs a model whose {format_parameter_name('dim')} is at least 2."
            )
        class_indices = model.broadcast_labels(label, 1).repeat(steps * steps)
        return model.decode(
            model.latent_mixture.create_grid(class_indices[0], steps), class_indices, self
        )

    @accept_keyword_aliases(X="data", y="labels")
    def interpolate(
        self,
        data: Any,
        labels: Any = None,
        *,
        between: Any = None,
        steps: int = DEFAULT_INTERPOLATION_STEP_COUNT,
    ) -> Array:
        """Interpolate linearly between two samples, in latent space and in input space.

        Parameters
        ----------
        data : path-like, list of path-like, array-like or data frame
            As for `encode`. Also `X`.
        labels : array-like or path-like, optional
            As for `encode`. Also `y`.
        between : pair of str or int, optional
            The keys of two samples, as in `encode`. By default, the first and the last.
        steps : int, default=10
            Number of samples per path, including its endpoints.

        Returns
        -------
        ndarray of shape (2, steps, ...)
            The path in latent space, then the path in input space.

        Raises
        ------
        InputError
            If `data` has one sample, or lacks a key of `between`.
        """
        create_integer_constraint(2, self.fitted.max_output_count // 2).check("steps", steps)
        dataset, samples, class_indices = self._read_samples(data, labels)
        if len(dataset) < 2:
            raise InputError(f"Interpolation needs two samples, and {dataset.source} has one.")
        indices = [0, -1] if between is None else _find_endpoints(dataset, between)
        return self.fitted.interpolate_samples(
            samples[indices], class_indices[indices], steps, self
        )

    def picture(self, items: Any, columns: int | None = None) -> Image:
        """Tile images in a grid.

        Parameters
        ----------
        items : array-like
            Images as the model returns them.
        columns : int, optional
            Number of images per row. By default, the grid is about square.

        Returns
        -------
        PIL.Image.Image
            The grid.

        Raises
        ------
        SettingError
            If the model was not trained on images, or the grid is too large.
        """
        preprocessor = self.fitted.preprocessor
        from natmal.autoencoder.image_grid import create_image_grid
        from natmal.datasets.numeric_reader import convert_to_array

        values = convert_to_array(items, "items")
        if not preprocessor.is_image:
            raise SettingError(f"picture needs a model of images, not of {preprocessor}.")
        if not values.size or values.size % math.prod(preprocessor.shape):
            raise InputError(f"Expected {preprocessor}, not an array of the shape {values.shape}.")
        images = (
            values.reshape(-1, *preprocessor.shape) - preprocessor.offset
        ) / preprocessor.scale
        column_count = math.ceil(math.sqrt(len(images))) if columns is None else columns
        create_integer_constraint(1).check("columns", column_count)
        return create_image_grid(images, column_count)

    def save(self, path: PathLike) -> None:
        """Save the model for `Autoencoder.load`.

        Parameters
        ----------
        path : path-like
            The safetensors file to write, atomically.
        """
        self.fitted.save(path)

    @classmethod
    def load(cls, path: PathLike, **settings: Any) -> Self:
        """Load a saved model.

        Parameters
        ----------
        path : path-like
            A file from `save` or `natmal autoencoder train`.
        **settings
            Parameters of reading and hardware, such as ``device="cpu"``.

        Returns
        -------
        Autoencoder
            The fitted model.

        Raises
        ------
        InputError
            If the file is corrupt or is not an autoencoder.
        """
        require_extra("An autoencoder", other_modules=["PIL"])
        from natmal.autoencoder.model import AutoencoderModel

        model = AutoencoderModel.load(path)
        autoencoder = cls(**model.settings | settings)
        autoencoder.validate_parameters()
        autoencoder._model = model
        return autoencoder

    def __sklearn_is_fitted__(self) -> bool:
        return self._model is not None

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import InputTags

        tags = super().__sklearn_tags__()
        tags.input_tags = InputTags(three_d_array=True, sparse=True)
        return tags

    def _read_samples(self, data: Any, labels: Any) -> tuple[NumericDataset, Array, Int64Array]:
        """Return the dataset, its preprocessed samples and their class indices."""
        model, preprocessor = self.fitted, self.fitted.preprocessor
        self.validate_parameters()
        from natmal.autoencoder.model import require_labels
        from natmal.datasets.numeric_reader import read_dataset

        options = ReadOptions(self, preprocessor.layout, model.classes, bool(model.classes))
        image_shape = preprocessor.shape if preprocessor.is_image else None
        dataset = read_dataset(data, labels, options, self.size, image_shape)
        samples = preprocessor.transform(dataset)
        if not model.classes:
            return dataset, samples, np.zeros(len(dataset), np.intp)
        class_indices = model.get_class_indices(require_labels(dataset))
        dataset.labels = [model.classes[index] for index in class_indices]
        return dataset, samples, class_indices


def _encode_classes(labels: list[str], source: str) -> tuple[list[str], Int64Array]:
    """Return the classes in natural order, with 2 before 10, and each sample's class index."""
    classes = sorted(
        set(labels),
        key=lambda label: (re.sub(r"\d+", lambda match: match[0].zfill(20), label), label),
    )
    if not 2 <= len(classes) <= _MAX_CLASS_COUNT:
        raise InputError(
            f"A cvae needs 2 to {_MAX_CLASS_COUNT:,} classes, and {source} has {len(classes):,}. "
            f"Check the labels, or set {format_parameter_name('kind')} to vae."
        )
    return classes, match_labels(classes, labels, is_exact=True)[1]


def _list_keys(dataset: NumericDataset) -> list[str]:
    if dataset.ids:
        sample_id, count = Counter(dataset.ids).most_common(1)[0]
        if count == 1:
            return dataset.ids
        warnings.warn(
            f"The id {sample_id!r} occurs {count:,} times in {dataset.source}, so the keys are "
            f"indices from 0. To use other ids, set {format_parameter_name('id_column')}.",
            NatmalWarning,
            skip_file_prefixes=(str(Path(__file__).parents[1]),),
        )
    return list(map(str, range(len(dataset))))


def _find_endpoints(dataset: NumericDataset, between: Any) -> list[int]:
    requested_keys = list(map(str, np.array(between, object).ravel()))
    if len(requested_keys) != 2:
        raise SettingError(f"{format_parameter_name('between')} must be two keys, not {between!r}.")
    keys = _list_keys(dataset)
    for key in requested_keys:
        if key not in keys:
            raise InputError(
                f"Found no sample {key!r} in {dataset.source}. "
                f"Its keys range from {keys[0]!r} to {keys[-1]!r}."
            )
    return list(map(keys.index, requested_keys))
