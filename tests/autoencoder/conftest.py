import numpy as np
import pytest

from natmal import Autoencoder


@pytest.fixture(scope="session")
def blobs():
    """Images of one Gaussian blob, labeled by its side: a nonlinear 2-dimensional manifold."""
    centers = np.random.default_rng(0).uniform(2, 9, (600, 2))
    distances = np.square(np.indices((12, 12)) - centers[:, :, None, None]).sum(axis=1)
    images = np.rint(255 * np.exp(-distances / 4)).astype(np.uint8)
    return images, np.where(centers[:, 1] < 5.5, "left", "right")


@pytest.fixture(scope="session")
def trained_models(blobs):
    """A model of each kind, with the last 100 images held out."""
    images, labels = (part[:500] for part in blobs)
    return {
        kind: Autoencoder(kind=kind, dim=2, epochs=12, threads=1).fit(images, labels)
        for kind in ("ae", "vae", "cvae")
    }


@pytest.fixture(scope="session")
def ring():
    """Rows on a circle, in columns of very different scales, and one column that is constant."""
    angles = np.random.default_rng(0).uniform(0, 2 * np.pi, 300)
    x, y = np.cos(angles), np.sin(angles)
    return np.column_stack([1e6 + 1e3 * x, y / 1e3, x * y, x * x, np.full(300, 0.1)])
