"""The parameters of an autoencoder, and the defaults that depend on the data."""

import math
import re
from dataclasses import dataclass

from natmal.datasets.numeric_dataset import Shape
from natmal.datasets.numeric_options import NumericDataParameters
from natmal.parameters import (
    POSITIVE,
    Constraint,
    RuntimeParameters,
    create_choice_constraint,
    create_integer_constraint,
    declare_parameter,
)

_SHAPE = Constraint(
    "rows, HEIGHTxWIDTH or HEIGHTxWIDTHxCHANNELS, such as 28x28",
    lambda value: (
        isinstance(value, str) and bool(re.fullmatch(r"rows|\d{1,5}x\d{1,5}(x[134])?", value))
    ),
)


@dataclass(kw_only=True, eq=False)
class AutoencoderParameters(RuntimeParameters, NumericDataParameters):
    """The parameters of reading, the network and training."""

    kind: str = declare_parameter(
        "ae",
        create_choice_constraint("ae", "vae", "cvae"),
        "ae for the lowest reconstruction error, vae to generate samples, cvae to do so by class",
    )
    dim: int | None = declare_parameter(
        None,
        create_integer_constraint(1, 512),
        "the size of a latent vector (default: 2 to 32, by the number of features)",
    )
    hidden: int = declare_parameter(
        256,
        create_integer_constraint(16, 2_048),
        "units per hidden layer; a convolution has an eighth as many channels",
    )
    epochs: int | None = declare_parameter(
        None,
        create_integer_constraint(1),
        "the maximum number of epochs (default: 100 for a few samples, 9 for 60,000)",
    )
    batch_size: int | None = declare_parameter(
        None, create_integer_constraint(1), "samples per step (default: 32 to 128)"
    )
    lr: float = declare_parameter(0.004, POSITIVE, "the peak learning rate")
    beta: float = declare_parameter(
        1.0, POSITIVE, "the weight of a VAE's KL term; higher gives a smoother latent space"
    )
    size: int = declare_parameter(
        64,
        create_integer_constraint(4, 512),
        "downscale images to at most this many pixels per side",
    )
    shape: str | None = declare_parameter(
        None,
        _SHAPE,
        "the image shape of a numeric row, such as 28x28, or rows for none (default: detected)",
    )
    seed: int = declare_parameter(1, create_integer_constraint(0), "the random seed")


def resolve_dim(dim: int | None, shape: Shape) -> int:
    """Return `dim`, or its default for samples of `shape`."""
    count = math.prod(shape)
    return dim or (32 if count > 2_000 else min(16, max(2, count // 3), max(1, count - 1)))


def resolve_epoch_count(epochs: int | None, sample_count: int) -> int:
    """Return `epochs`, or a default that gives a small dataset enough steps."""
    return epochs or min(100, max(3, round(2_000 / math.sqrt(sample_count))))


def resolve_batch_size(batch_size: int | None, sample_count: int) -> int:
    """Return `batch_size`, or its default for `sample_count` samples."""
    return batch_size or (32 if sample_count < 2_000 else 64 if sample_count < 20_000 else 128)
