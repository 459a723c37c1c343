"""The autoencoder network: a linear PCA path with a nonlinear residual in each direction.

The residuals are initialized to zero, so training starts from PCA (for a VAE, from probabilistic
PCA). It needs far fewer steps than a random initialization, and on a small data set the result
cannot be much worse than PCA.
"""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from natmal.datasets.numeric_dataset import Shape

KEY_MAP = {
    "means": "network.means",
    "scale": "network.spread",
    "encoder_components": "network.to_code",
    "decoder_components": "network.from_code",
    "encoder": "network.reader",
    "decoder": "network.writer",
    "encoder_class_embedding": "network.reader_class",
    "decoder_class_embedding": "network.writer_class",
    "latent_projection": "network.narrow",
    "decoder_projection": "network.widen",
}


class AutoencoderNetwork(nn.Module):
    """Samples are flat, and `class_weights` is one-hot. Only a CVAE has more than one class."""

    means: Tensor  # one row per class
    scale: Tensor  # the standard deviation of the features, as one root mean square
    encoder_components: Tensor
    decoder_components: Tensor

    def __init__(self, shape: Shape, dim: int, hidden_size: int, class_count: int) -> None:
        super().__init__()
        feature_count = math.prod(shape)
        self.is_image = len(shape) == 3
        self.register_buffer("means", torch.zeros(class_count, feature_count))
        self.register_buffer("scale", torch.ones(1))
        self.register_buffer("encoder_components", torch.zeros(dim, feature_count))
        self.register_buffer("decoder_components", torch.zeros(dim, feature_count))
        create_layers = _create_convolutional_layers if self.is_image else _create_dense_layers
        self.encoder, self.decoder = create_layers(shape, hidden_size)
        self.encoder_class_embedding = _zero_weights(nn.Linear(class_count, hidden_size, False))
        self.decoder_class_embedding = nn.Linear(class_count, hidden_size, False)
        self.latent_projection = _zero_weights(nn.Linear(hidden_size, 2 * dim))
        self.decoder_projection = nn.Linear(dim, hidden_size)

    def encode(self, samples: Tensor, class_weights: Tensor) -> tuple[Tensor, Tensor]:
        """Return the means and the log-variances of the latent vectors."""
        centered = samples - class_weights @ self.means
        hidden = self.encoder(centered / self.scale) + self.encoder_class_embedding(class_weights)
        residual, log_variances = self.latent_projection(functional.silu(hidden)).chunk(2, dim=1)
        return centered @ self.encoder_components.T + residual, log_variances.clamp(-20, 5)

    def decode(self, latents: Tensor, class_weights: Tensor) -> Tensor:
        """Return the flat samples that the latent vectors represent."""
        hidden = self.decoder_projection(latents) + self.decoder_class_embedding(class_weights)
        residual = self.decoder(functional.silu(hidden))
        samples: Tensor = (
            class_weights @ self.means + latents @ self.decoder_components + self.scale * residual
        )
        if self.is_image:  # a straight-through clamp, so that saturated pixels keep a gradient
            return samples.detach().clamp(0, 1) + (samples - samples.detach())
        return samples


def _create_dense_layers(shape: Shape, hidden_size: int) -> tuple[nn.Module, nn.Module]:
    (feature_count,) = shape
    encoder = nn.Sequential(
        nn.Linear(feature_count, hidden_size), nn.SiLU(), nn.Linear(hidden_size, hidden_size)
    )
    decoder = nn.Sequential(
        nn.Linear(hidden_size, hidden_size),
        nn.SiLU(),
        _zero_weights(nn.Linear(hidden_size, feature_count)),
    )
    return encoder, decoder


def _create_convolutional_layers(shape: Shape, hidden_size: int) -> tuple[nn.Module, nn.Module]:
    """Return an encoder and a decoder with no layer at full resolution, which is slow on a CPU.

    The first layer reads overlapping patches, and the last outputs a patch's pixels as channels.
    """
    (height, width, image_channels), channels = shape, hidden_size // 8
    patch_size = 4 if max(height, width) > 16 else 2
    downsampling_count = max(0, math.ceil(math.log2(max(height, width) / patch_size / 8)))
    stride = patch_size << downsampling_count
    grid_height, grid_width = math.ceil(height / stride), math.ceil(width / stride)
    padding = 0, grid_width * stride - width, 0, grid_height * stride - height
    grid_channels = channels if downsampling_count else channels // 2
    grid_size = grid_channels * grid_height * grid_width

    encoder: list[nn.Module] = [
        nn.Conv2d(image_channels, channels, 2 * patch_size, patch_size, patch_size // 2)
    ]
    decoder: list[nn.Module] = [nn.Conv2d(grid_channels, channels, 3, padding=1)]
    for _ in range(downsampling_count):
        encoder += [nn.SiLU(), nn.Conv2d(channels, channels, 4, 2, 1)]
        decoder += [nn.SiLU(), nn.ConvTranspose2d(channels, channels, 4, 2, 1)]
    encoder += [nn.SiLU(), nn.Conv2d(channels, grid_channels, 3, padding=1), nn.SiLU()]
    output_layer = nn.Conv2d(channels, image_channels * patch_size**2, 3, padding=1)
    decoder += [nn.SiLU(), _zero_weights(output_layer)]
    return (
        nn.Sequential(
            _UnflattenImages(shape, padding),
            *encoder,
            nn.Flatten(),
            nn.Linear(grid_size, hidden_size),
        ),
        nn.Sequential(
            nn.Linear(hidden_size, grid_size),
            nn.SiLU(),
            _UnflattenImages((grid_height, grid_width, grid_channels), (0, 0, 0, 0)),
            *decoder,
            nn.PixelShuffle(patch_size),
            _FlattenImages(height, width),
        ),
    )


class _UnflattenImages(nn.Module):
    """Reshapes rows to padded images in channels-last format, which is faster on a CPU."""

    def __init__(self, shape: Shape, padding: tuple[int, int, int, int]) -> None:
        super().__init__()
        self.shape, self.padding = shape, padding

    def forward(self, rows: Tensor) -> Tensor:
        images = rows.view(-1, *self.shape).permute(0, 3, 1, 2)
        return functional.pad(images, self.padding) if any(self.padding) else images


class _FlattenImages(nn.Module):
    """Crops the padding of images and reshapes them to rows."""

    def __init__(self, height: int, width: int) -> None:
        super().__init__()
        self.height, self.width = height, width

    def forward(self, images: Tensor) -> Tensor:
        return images[:, :, : self.height, : self.width].permute(0, 2, 3, 1).flatten(1)


def _zero_weights(layer: nn.Linear | nn.Conv2d) -> nn.Module:
    for weights in layer.parameters():
        nn.init.zeros_(weights)
    return layer
