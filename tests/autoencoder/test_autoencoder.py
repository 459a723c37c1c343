import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import sklearn.exceptions
import torch
from sklearn.decomposition import PCA
from sklearn.utils.validation import check_is_fitted

from natmal import Autoencoder, Vectors
from natmal.errors import InputError, NatmalWarning, NotFittedError, SettingError


def create_autoencoder(**parameters):
    return Autoencoder(**{"epochs": 1, "threads": 1} | parameters)


def compute_centroids(images):
    """Return the row and the column of each blob."""
    weights = np.square(images.astype(float))[:, None]
    return (weights * np.indices(images.shape[1:])).sum((2, 3)) / weights.sum((2, 3))


def reconstruct_with_pca(train, test, dim):
    pca = PCA(dim, svd_solver="full").fit(train.reshape(len(train), -1))
    return pca.inverse_transform(pca.transform(test.reshape(len(test), -1))).reshape(test.shape)


@pytest.mark.parametrize("kind", ["ae", "vae", "cvae"])
def test_reconstruct_outperforms_pca_on_unseen_images(trained_models, blobs, kind):
    images, labels = blobs
    reconstructions = trained_models[kind].reconstruct(images[500:], labels[500:])
    pca_reconstructions = reconstruct_with_pca(images[:500], images[500:], 2)
    assert (
        np.square(reconstructions - images[500:]).mean()
        < np.square(pca_reconstructions - images[500:]).mean() / 4
    )


def test_reconstruct_restores_units_and_outperforms_pca_on_rows(ring):
    reconstructions = create_autoencoder(dim=2, epochs=30).fit(ring[:250]).reconstruct(ring[250:])
    standardized = (ring[:, :4] - ring[:, :4].mean(0)) / ring[:, :4].std(0)
    pca_error = np.square(
        reconstruct_with_pca(standardized[:250], standardized[250:], 2) - standardized[250:]
    ).mean()
    assert (
        np.square((reconstructions - ring[250:])[:, :4] / ring[:, :4].std(0)).mean() < pca_error / 4
    )
    assert reconstructions[:, 4] == pytest.approx(0.1)


def test_fit_initializes_from_pca():
    rng = np.random.default_rng(0)
    rows = 5 + rng.normal(size=(200, 2)) @ rng.normal(size=(2, 6))
    model = create_autoencoder(dim=2, lr=1e-12).fit(rows)
    np.testing.assert_allclose(model.reconstruct(rows), rows, atol=1e-3)
    assert model.fitted.variance_kept == pytest.approx(1)


def test_encode_maps_similar_images_to_nearest_neighbors(blobs):
    images = blobs[0]
    latents = create_autoencoder(dim=8).fit(images).encode(images)
    assert isinstance(latents, Vectors)
    assert (list(latents.words[:2]), latents.matrix.shape) == (["0", "1"], (600, 8))
    nearest = [int(neighbors[0][0]) for neighbors in latents.nearest(list(latents.words), topn=1)]
    assert (
        np.linalg.norm(
            compute_centroids(images) - compute_centroids(images[nearest]), axis=1
        ).mean()
        < 0.5
    )


def test_encode_does_not_depend_on_batch(trained_models, blobs):
    images, model = blobs[0], trained_models["vae"]
    batched = model.encode(images).matrix
    np.testing.assert_allclose(model.encode(images[7:8]).matrix[0], batched[7], atol=1e-4)
    np.testing.assert_allclose(model.decode(batched[7]), model.reconstruct(images[7:8]), atol=0.1)


@pytest.mark.parametrize("label", ["left", "right"])
def test_cvae_samples_diverse_images_of_requested_class(trained_models, label):
    rows, columns = compute_centroids(trained_models["cvae"].sample(100, label.upper())).T
    assert ((columns < 5.5) == (label == "left")).mean() >= 0.9
    assert rows.std() > 1.5


def test_sample_follows_training_distribution():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(400, 3)) + np.repeat([0, 30], [300, 100])[:, None]
    samples = create_autoencoder(dim=2, lr=1e-9).fit(rows).sample(1_000).mean(1)
    assert [(abs(samples - center) < 5).mean() for center in (0, 30)] == pytest.approx(
        [0.75, 0.25], abs=0.05
    )


def test_grid_covers_latent_space_smoothly(trained_models):
    centroids = compute_centroids(trained_models["vae"].grid(9)).reshape(9, 9, 2)
    assert np.ptp(centroids, axis=(0, 1)).min() > 5
    for axis in (0, 1):
        assert np.median(np.linalg.norm(np.diff(centroids, axis=axis), axis=2)) < 1.5


def test_interpolate_moves_blob_only_in_latent_space(trained_models, blobs):
    images = blobs[0]
    endpoints = [
        np.abs(compute_centroids(images) - corner).sum(1).argmin() for corner in ([3, 3], [8, 8])
    ]
    path, input_path = trained_models["vae"].interpolate(images, between=endpoints, steps=5)
    np.testing.assert_allclose(
        input_path, np.linspace(*images[endpoints].astype(float), 5), atol=1e-3
    )
    np.testing.assert_allclose(
        path[[0, -1]], trained_models["vae"].reconstruct(images[endpoints]), atol=0.1
    )
    assert path[2].max() > 190 > 130 > input_path[2].max()


def test_fit_is_deterministic_and_restores_torch_rng(blobs):
    rng_state = torch.get_rng_state()
    first, repeated, reseeded = (
        create_autoencoder(kind="vae", seed=seed).fit(blobs[0][:60]).sample(3) for seed in (1, 1, 2)
    )
    assert np.array_equal(first, repeated)
    assert not np.array_equal(first, reseeded)
    assert torch.equal(rng_state, torch.get_rng_state())


@pytest.mark.parametrize(
    ("input_shape", "output_shape"),
    [
        ((3, 2), (3, 2)),
        ((5, 9, 1), (5, 9)),
        ((21, 37, 3), (21, 37, 3)),
        ((3, 10, 12), (10, 12, 3)),
        ((8, 8, 4), (8, 8, 3)),
        ((100, 200), (32, 64)),
    ],
)
def test_fit_accepts_any_image_size_and_layout(input_shape, output_shape):
    images = np.random.default_rng(0).integers(0, 256, (12, *input_shape), np.uint8)
    original = images.copy()
    assert create_autoencoder().fit(images).reconstruct(images).shape == (12, *output_shape)
    assert np.array_equal(images, original)


def test_encode_accepts_flat_and_unit_range_pixels(trained_models, blobs):
    images, model = blobs[0][:20], trained_models["ae"]
    for variant in (images / 255, images.reshape(20, -1), images.astype(int), torch.tensor(images)):
        np.testing.assert_allclose(
            model.encode(variant).matrix, model.encode(images).matrix, 0, 1e-4
        )
    with pytest.raises(InputError, match="trained on 0 to 255"):
        model.encode(images * 200.0)


def test_fit_detects_flat_images(blobs):
    flat_images = blobs[0].reshape(600, -1)[:100]
    assert create_autoencoder().fit(flat_images).sample(1).shape == (1, 12, 12)
    assert create_autoencoder(shape="rows").fit(flat_images).sample(1).shape == (1, 144)
    assert create_autoencoder(shape="6x24").fit(flat_images).sample(1).shape == (1, 6, 24)
    assert create_autoencoder().fit(np.random.default_rng(0).normal(size=(100, 144))).sample(
        1
    ).shape == (1, 144)


def test_encode_accepts_flat_images_that_were_downscaled(blobs):
    images = blobs[0][:50]
    model = create_autoencoder(size=6, shape="12x12").fit(images.reshape(50, -1))
    assert np.array_equal(model.encode(images.reshape(50, -1)).matrix, model.encode(images).matrix)


def test_encode_matches_frame_columns_by_name(ring):
    frame = pd.DataFrame(ring, columns=list("abcde"), index=[f"r{n}" for n in range(300)])
    model = create_autoencoder().fit(frame)
    latents = model.encode(frame[list("edcba")].assign(extra=1.5))
    assert latents.words[1] == "r1"
    np.testing.assert_allclose(latents.matrix, model.encode(ring).matrix, atol=1e-5)
    with pytest.raises(InputError, match=r'no column "c"\. The model was trained on it'):
        model.encode(frame.drop(columns="c"))
    with pytest.warns(NatmalWarning, match="indices from 0"):
        assert model.encode(frame.assign(id="same").reset_index(drop=True)).words[1] == "1"


@pytest.mark.parametrize("columns", [range(5), range(2001, 2006), "aabcd"])
def test_encode_accepts_numeric_and_duplicate_column_names(ring, columns):
    frame = pd.DataFrame(ring, columns=list(columns))
    model = create_autoencoder().fit(frame)
    new_frame = frame if columns == "aabcd" else frame.iloc[:, ::-1]
    np.testing.assert_allclose(model.encode(new_frame).matrix, model.encode(ring).matrix, atol=1e-5)


def test_encode_does_not_require_excluded_columns(ring):
    frame = pd.DataFrame(ring, columns=list("abcde"))
    model = create_autoencoder(label_column="Sort", ignore_columns="e").fit(frame.assign(sort=1))
    latents, labels = model.encode_with_labels(frame.assign(sort=2))
    assert labels == ["2"] * 300
    assert np.array_equal(model.encode(frame.drop(columns="e")).matrix, latents.matrix)


def test_explained_variance_is_not_inflated_by_duplicates():
    noise = np.tile(np.random.default_rng(0).normal(size=(40, 12)), (5, 1))
    assert (
        create_autoencoder(dim=4, hidden=64, epochs=40, lr=0.02).fit(noise).fitted.variance_kept
        < 0.6
    )


def test_encode_rejects_unbatched_color_image():
    images = np.random.default_rng(0).integers(0, 256, (3, 8, 8, 3), np.uint8)
    with pytest.raises(InputError, match="one color image"):
        create_autoencoder().fit(images).encode(images[0])


def test_fit_accepts_numpy_scalar_parameters(blobs, tmp_path):
    integer_parameters = {
        "dim": 2,
        "hidden": 16,
        "seed": 3,
        "size": 8,
        "threads": 1,
        "batch_size": 4,
    }
    first = create_autoencoder(
        **{name: np.int64(value) for name, value in integer_parameters.items()}
    ).fit(blobs[0][:9])
    first.save(tmp_path / "m")
    expected = create_autoencoder(**integer_parameters).fit(blobs[0][:9]).sample(2)
    assert np.array_equal(Autoencoder.load(tmp_path / "m", threads=1).sample(2), expected)


def test_fit_accepts_two_rows_and_singleton_classes(ring):
    reconstructions = create_autoencoder(epochs=None).fit(ring[:2]).reconstruct(ring[:2])
    np.testing.assert_allclose(reconstructions, ring[:2], rtol=0.1)
    model = create_autoencoder(kind="cvae").fit(ring[:30], range(30))
    assert model.classes[:3] == ["0", "1", "2"]
    assert np.isfinite(model.sample(30, np.arange(30.0))).all()


@pytest.mark.parametrize(
    ("parameters", "data", "message"),
    [
        ({}, np.ones((9, 3)), "samples that differ"),
        ({}, np.arange(9), r"shape \(9,\)"),
        ({}, np.zeros((0, 3)), r"shape \(0, 3\)"),
        ({}, [[1, 2], [3]], "one array"),
        ({}, [[1, 2], [3, np.nan]], "Sample 1 .* missing"),
        ({}, [["a", "b"], ["c", "d"]], "Expected numbers"),
        ({}, np.eye(50).reshape(4, 5, 25, 5), "1, 3 or 4 channels"),
        ({"dim": 4}, np.eye(3), "at most 3 for rows of 3 numbers"),
        ({"shape": "2x2"}, np.eye(3), "needs 4"),
        ({"kind": "cvae"}, np.eye(3), "needs a label for each sample"),
    ],
)
def test_fit_rejects_invalid_data(parameters, data, message):
    with pytest.raises((InputError, SettingError), match=message):
        create_autoencoder(**parameters).fit(data)


@pytest.mark.parametrize(
    ("kind", "call", "message"),
    [
        ("cvae", lambda model: model.sample(), "needs a label.* left, right"),
        ("cvae", lambda model: model.sample(2, "up"), "no class 'up'"),
        ("cvae", lambda model: model.sample(3, ["left", "left"]), "one label or 3"),
        ("vae", lambda model: model.sample(2, "left"), "Only a cvae"),
        ("vae", lambda model: model.sample(10**9), "count"),
        ("vae", lambda model: model.grid(1), "steps"),
        ("ae", lambda model: model.decode([1, 2, 3]), "rows of 2 numbers"),
        ("ae", lambda model: model.decode([1, np.nan]), "NaN"),
        ("ae", lambda model: model.encode(np.eye(5)), "takes grayscale images of 12 x 12"),
        ("ae", lambda model: model.interpolate(model.sample(2), between=[0, 2]), "no sample '2'"),
    ],
)
def test_methods_reject_invalid_arguments(trained_models, kind, call, message):
    with pytest.raises((InputError, SettingError), match=message):
        call(trained_models[kind])


@pytest.mark.parametrize("error_class", [NotFittedError, sklearn.exceptions.NotFittedError])
def test_sample_raises_before_fit(error_class):
    with pytest.raises(error_class):
        Autoencoder().sample()


def test_constructor_defers_validation_to_fit(ring):
    model = Autoencoder(kind="gan")
    assert repr(model) == "Autoencoder(kind='gan')"
    with pytest.raises(SettingError, match="one of ae, vae, cvae"):
        model.fit(ring)


def test_fit_changes_no_parameter_and_clone_is_unfitted(ring):
    model = create_autoencoder(kind="cvae")
    parameters = model.get_params()
    check_is_fitted(model.fit(X=ring, y=[10, 2] * 150))
    assert model.classes == ["2", "10"]
    assert model.get_params() == sklearn.clone(model).get_params() == parameters
    with pytest.raises(sklearn.exceptions.NotFittedError):
        check_is_fitted(sklearn.clone(model))


@pytest.mark.parametrize("module", ["torch", "PIL"])
def test_fit_names_missing_extra(module):
    code = f"import sys, natmal; sys.modules['{module}'] = None; natmal.Autoencoder().fit([[1]])"
    process = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "MissingExtraError: An autoencoder needs the 'neural' extra" in process.stderr


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_gpu_model_encodes_equally_on_cpu(trained_models, blobs, tmp_path):
    model = trained_models["cvae"]
    latents = model.encode(*blobs).matrix
    assert model.fitted.network.means.is_cuda
    model.save(tmp_path / "m.safetensors")
    cpu_model = Autoencoder.load(tmp_path / "m.safetensors", device="cpu")
    np.testing.assert_allclose(cpu_model.encode(*blobs).matrix, latents, atol=1e-3)
