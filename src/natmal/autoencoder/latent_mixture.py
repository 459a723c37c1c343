"""A density model of the training samples' latent vectors, from which new ones are drawn."""

import warnings
from dataclasses import dataclass
from statistics import NormalDist
from typing import Self

import numpy as np

from natmal.utils.arrays import Array, Float32Array, Float64Array, Int32Array, Int64Array

_MAX_COMPONENT_COUNT = 30  # over all classes
_MIN_SAMPLES_PER_DIMENSION = 8  # with fewer, a component would memorize its samples
_MAX_FITTED_ELEMENT_COUNT = 1 << 17


@dataclass
class LatentMixture:
    """A Gaussian mixture per class. A plain autoencoder has no prior, and a VAE fits it loosely.

    The public latent vectors have `center` subtracted, because cosine similarity is meaningful
    only for centered vectors.
    """

    center: Float32Array
    component_classes: Int32Array
    component_weights: Float32Array  # they sum to 1 within each class
    means: Float32Array  # relative to `center`
    axes: Float32Array  # each component's principal axes as rows, scaled by standard deviation

    @classmethod
    def from_latents(cls, latents: Float32Array, class_indices: Int64Array, seed: int) -> Self:
        """Fit the mixture to the latent vectors of the training samples."""
        center = latents.mean(axis=0, dtype=np.float64)
        offsets = np.bincount(class_indices).cumsum()[:-1]
        groups = np.split(latents[np.argsort(class_indices, kind="stable")] - center, offsets)
        rng, max_count = np.random.default_rng(seed), _MAX_COMPONENT_COUNT // len(groups)
        mixtures = [_fit_mixture(group, max_count, rng) for group in groups]
        component_counts = [len(mixture[0]) for mixture in mixtures]
        weights, means, covariances = map(np.concatenate, zip(*mixtures, strict=True))
        return cls(
            _convert_to_float32(center),
            np.arange(len(groups), dtype=np.int32).repeat(component_counts),
            _convert_to_float32(weights),
            _convert_to_float32(means),
            _compute_principal_axes(covariances),
        )

    def sample_latents(self, class_indices: Int64Array, seed: int) -> Float32Array:
        """Return one random latent vector for each class index."""
        rng = np.random.default_rng(seed)
        latents = rng.standard_normal((len(class_indices), len(self.center)), "f")
        assignments = np.empty_like(class_indices)
        for class_index in np.unique(class_indices):
            components, weights = self._get_components(class_index)
            mask = class_indices == class_index
            assignments[mask] = rng.choice(components, mask.sum(), p=weights)
        for component in np.unique(assignments):
            mask = assignments == component
            latents[mask] = self.means[component] + latents[mask] @ self.axes[component]
        return latents

    def create_grid(self, class_index: int, step_count: int) -> Float32Array:
        """Return a row-major grid over a class's first two principal axes, at normal quantiles."""
        components, weights = self._get_components(class_index)
        mean = weights @ self.means[components]
        deviations = np.hstack([self.axes[components], (self.means[components] - mean)[:, None]])
        deviations = np.vstack(list(deviations * np.sqrt(weights)[:, None, None]))
        x_axis, y_axis = _compute_principal_axes(deviations.T @ deviations)[:2]
        quantiles = np.array(
            [NormalDist().inv_cdf((step + 0.5) / step_count) for step in range(step_count)]
        )
        latents = mean + quantiles[None, :, None] * x_axis - quantiles[:, None, None] * y_axis
        return _convert_to_float32(latents).reshape(step_count * step_count, -1)

    def _get_components(self, class_index: int) -> tuple[Int64Array, Float64Array]:
        components = np.flatnonzero(self.component_classes == class_index)
        weights = self.component_weights[components].astype(np.float64)
        return components, weights / weights.sum()


def _fit_mixture(latents: Array, max_component_count: int, rng: np.random.Generator) -> list[Array]:
    """Return the weights, means and covariances of as many components as the data supports."""
    dim = latents.shape[1]
    sample = latents[rng.permutation(len(latents))[: _MAX_FITTED_ELEMENT_COUNT // max(dim, 8)]]
    component_count = min(
        max_component_count, len(sample) // max(dim * _MIN_SAMPLES_PER_DIMENSION, 50)
    )
    if component_count < 2:
        return [np.ones(1), latents.mean(0)[None], np.cov(latents.T, ddof=0).reshape(1, dim, dim)]
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.mixture import GaussianMixture
    from threadpoolctl import threadpool_limits

    mixture = GaussianMixture(component_count, max_iter=20, random_state=rng.integers(2**31))
    with threadpool_limits(1), warnings.catch_warnings():  # parallel k-means is nondeterministic
        warnings.simplefilter("ignore", ConvergenceWarning)  # further iterations change little
        mixture.fit(sample)
    return [mixture.weights_, mixture.means_, mixture.covariances_]


def _compute_principal_axes(covariances: Array) -> Float32Array:
    """Return the axes by descending variance, with signs that do not depend on the machine."""
    variances, axes = np.linalg.eigh(covariances)
    axes = (axes * np.sqrt(variances.clip(0))[..., None, :]).swapaxes(-1, -2)[..., ::-1, :]
    return _convert_to_float32(np.where(axes.sum(-1, keepdims=True) < 0, -axes, axes))


def _convert_to_float32(values: Array) -> Float32Array:
    return np.array(values, np.float32, order="C")
