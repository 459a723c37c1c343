"""Training of the autoencoder network, and batched encoding and decoding."""

import math
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from natmal.autoencoder.config import (
    AutoencoderParameters,
    resolve_batch_size,
    resolve_dim,
    resolve_epoch_count,
)
from natmal.autoencoder.network import AutoencoderNetwork
from natmal.datasets.numeric_dataset import Shape
from natmal.datasets.splits import group_by_key, sample_validation_fold
from natmal.neural.device import CPU, configure_torch_runtime, resolve_device
from natmal.neural.history import History
from natmal.neural.training_loop import (
    TrainingTask,
    ValidationScore,
    create_shuffled_batches,
    train_network,
)
from natmal.parameters import RuntimeParameters
from natmal.utils.arrays import Array, Float32Array, Int64Array
from natmal.utils.resources import resolve_thread_count

# A VAE's observation noise per feature, as a fraction of the data's total variance. A fraction
# balances reconstruction and the KL term equally for four columns and for a photograph.
_NOISE_FRACTION = 1 / 500
_MAX_AUGMENTED_IMAGE_COUNT = 20_000
_MAX_PCA_ELEMENT_COUNT = 1 << 23
_CHUNK_ELEMENT_COUNT = 1 << 18


def train_autoencoder(
    samples: Array, class_indices: Int64Array, parameters: AutoencoderParameters
) -> tuple[AutoencoderNetwork, History, float | None]:
    """Return the network, its losses, and the explained variance of the held-out samples."""
    shape, rng = samples.shape[1:], np.random.default_rng(parameters.seed)
    groups = group_by_key(hash(sample.tobytes()) for sample in samples)
    train_rows, validation_rows = sample_validation_fold(groups, class_indices, rng)
    kl_weight = 0 if parameters.kind == "ae" else parameters.beta * _NOISE_FRACTION
    use_augmentation = (
        len(shape) == 3 and min(shape[:2]) > 16 and len(samples) < _MAX_AUGMENTED_IMAGE_COUNT
    )
    device, thread_count = (
        resolve_device(parameters.device),
        resolve_thread_count(parameters.threads),
    )
    with configure_torch_runtime(device, thread_count, parameters.seed):
        dim, class_count = resolve_dim(parameters.dim, shape), int(class_indices.max()) + 1
        network = AutoencoderNetwork(shape, dim, parameters.hidden, class_count)
        total_variance = _initialize_from_pca(
            network, samples, class_indices, rng.permutation(train_rows), kl_weight
        )
        network.to(device)

        def compute_loss(batch: Int64Array, noise_rng: np.random.Generator) -> Tensor:
            """Return the fraction of variance that is unexplained, plus a VAE's KL divergence."""
            values = samples[batch]
            if use_augmentation and network.training:
                _shift_images(values, noise_rng)
            inputs = _convert_to_tensor(values, device)
            class_weights = _create_class_weights(network, class_indices[batch])
            latents, log_variances = network.encode(inputs, class_weights)
            kl_term = torch.zeros((), device=device)
            if kl_weight:
                divergences = latents.square() + log_variances.exp() - log_variances - 1
                kl_term = kl_weight * divergences.sum()
                noise = _convert_to_tensor(noise_rng.standard_normal(latents.shape), device)
                latents = latents + (log_variances / 2).exp() * noise
            squared_error = (network.decode(latents, class_weights) - inputs).square().sum()
            return (squared_error / total_variance + kl_term) / len(batch)

        def compute_validation_score() -> ValidationScore:
            noise_rng = np.random.default_rng(0)  # the same noise makes epochs comparable
            chunks = _create_chunks(len(validation_rows), shape)
            batches = (validation_rows[chunk] for chunk in chunks)
            loss_sum = sum(float(compute_loss(batch, noise_rng)) * len(batch) for batch in batches)
            return ValidationScore(loss_sum / len(validation_rows))

        batch_size = resolve_batch_size(parameters.batch_size, len(samples))
        epoch_count = resolve_epoch_count(parameters.epochs, len(train_rows))
        optimizer = torch.optim.AdamW(network.parameters(), parameters.lr, (0.9, 0.99), fused=True)
        task = TrainingTask(
            create_batches=lambda: create_shuffled_batches(train_rows, batch_size, rng),
            compute_loss=lambda batch: compute_loss(batch, rng),
            compute_validation_score=compute_validation_score if len(validation_rows) else None,
            optimizers=[optimizer],
            warmup_fraction=0.05,
        )
        history = train_network(network, task, epoch_count, patience=max(5, epoch_count // 3))
    explained_variance = _compute_explained_variance(
        network, samples[validation_rows], class_indices[validation_rows], parameters
    )
    return network, history, explained_variance


def encode_samples(
    network: AutoencoderNetwork,
    samples: Array,
    class_indices: Int64Array,
    runtime: RuntimeParameters,
) -> Float32Array:
    """Return the mean latent vector of each preprocessed sample."""
    return _apply_in_chunks(
        network, lambda *inputs: network.encode(*inputs)[0], samples, class_indices, runtime
    )


def decode_latents(
    network: AutoencoderNetwork, latents: Array, classes: Array, runtime: RuntimeParameters
) -> Float32Array:
    """Return flat samples. `classes` has a class index, or a row of class weights, per vector."""
    return _apply_in_chunks(network, network.decode, latents, classes, runtime)


def flatten_samples(samples: Array) -> Float32Array:
    """Convert to float32 rows. Images are kept as uint8 until then, in a quarter of the memory."""
    rows = samples.reshape(len(samples), -1).astype(np.float32)
    return rows / np.float32(255) if samples.dtype == np.uint8 else rows


def _apply_in_chunks(
    network: AutoencoderNetwork,
    function: Callable[[Tensor, Tensor], Tensor],
    inputs: Array,
    classes: Array,
    runtime: RuntimeParameters,
) -> Float32Array:
    device = resolve_device(runtime.device)
    with configure_torch_runtime(device, resolve_thread_count(runtime.threads)), torch.no_grad():
        network.to(device)
        outputs = []
        for chunk in _create_chunks(len(inputs), network.means.shape[1:]):
            class_weights = _create_class_weights(network, classes[chunk])
            outputs.append(function(_convert_to_tensor(inputs[chunk], device), class_weights).cpu())
        return torch.cat(outputs).numpy()


@torch.no_grad()
def _initialize_from_pca(
    network: AutoencoderNetwork,
    samples: Array,
    class_indices: Int64Array,
    row_indices: Int64Array,
    noise_fraction: float,
) -> float:
    """Set the linear paths to probabilistic PCA (Tipping and Bishop); return the total variance."""
    dim, feature_count = network.encoder_components.shape
    for chunk in _create_chunks(len(row_indices), samples.shape[1:]):
        inputs = _convert_to_tensor(samples[row_indices[chunk]], CPU)
        network.means.index_add_(0, torch.from_numpy(class_indices[row_indices[chunk]]), inputs)
    network.means /= torch.from_numpy(np.bincount(class_indices[row_indices]))[:, None]

    row_indices = row_indices[: max(_MAX_PCA_ELEMENT_COUNT // feature_count, 1_000)]
    inputs = _convert_to_tensor(samples[row_indices], CPU)
    total_variance = max(float(inputs.var(0, correction=0).sum()), 1e-6)
    inputs = inputs - network.means[class_indices[row_indices]]
    _, singular_values, axes = torch.svd_lowrank(inputs, min(2 * dim + 8, *inputs.shape), niter=4)
    rank = min(dim, len(singular_values))
    noise_variance = total_variance * max(noise_fraction, 1e-6)
    variances = (singular_values[:rank].square() / len(row_indices)).clamp(min=noise_variance)
    loadings = axes[:, :rank] * (variances - noise_variance).sqrt()
    network.decoder_components[:rank] = loadings.T
    network.encoder_components[:rank] = (loadings / variances).T
    log_variance_biases = network.get_parameter("latent_projection.bias")[dim:]
    log_variance_biases[:rank] = (noise_variance / variances).log()
    network.scale.fill_(math.sqrt(total_variance / feature_count))
    return total_variance


def _compute_explained_variance(
    network: AutoencoderNetwork,
    samples: Array,
    class_indices: Int64Array,
    runtime: RuntimeParameters,
) -> float | None:
    if len(samples) < 2:
        return None
    latents = encode_samples(network, samples, class_indices, runtime)
    reconstructions = decode_latents(network, latents, class_indices, runtime)
    targets = flatten_samples(samples)
    variance = float(targets.var(axis=0, ddof=1).mean())
    return 1 - float(np.square(reconstructions - targets).mean()) / variance if variance else None


def _shift_images(images: Array, rng: np.random.Generator) -> None:
    """Shift half of the images by up to one pixel in place, which reduces overfitting."""
    shifted_count = len(images) // 2
    for axis in (1, 2):
        indices = np.arange(images.shape[axis]) + rng.integers(-1, 2)
        images[:shifted_count] = images[:shifted_count].take(indices, axis, mode="clip")


def _create_chunks(sample_count: int, shape: Shape) -> list[slice]:
    chunk_size = min(4_096, max(8, _CHUNK_ELEMENT_COUNT // math.prod(shape)))
    return [slice(start, start + chunk_size) for start in range(0, sample_count, chunk_size)]


def _convert_to_tensor(samples: Array, device: torch.device) -> Tensor:
    return torch.from_numpy(flatten_samples(samples)).to(device)


def _create_class_weights(network: AutoencoderNetwork, classes: Array) -> Tensor:
    weights = classes[:, None] == np.arange(len(network.means)) if classes.ndim == 1 else classes
    return _convert_to_tensor(weights, network.means.device)
