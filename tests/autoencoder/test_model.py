import json
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file

from natmal import Autoencoder, Vectors
from natmal.errors import InputError
from natmal.io import container

FIXTURES = Path(__file__).parent / "fixtures"


def read_container(path):
    return container.load(path, "autoencoder", 1, "autoencoder train")


@pytest.mark.parametrize("kind", ["ae", "vae", "cvae"])
def test_load_restores_saved_model(trained_models, blobs, tmp_path, kind):
    model, label = trained_models[kind], "left" if kind == "cvae" else None
    model.save(tmp_path / "m.safetensors")
    loaded = Autoencoder.load(tmp_path / "m.safetensors", threads=1)
    assert (loaded.kind, loaded.losses, loaded.classes) == (kind, model.losses, model.classes)
    assert np.array_equal(loaded.encode(*blobs).matrix, model.encode(*blobs).matrix)
    assert np.array_equal(loaded.sample(5, label), model.sample(5, label))
    assert load_file(tmp_path / "m.safetensors")["network.to_code"].shape == (2, 144)


@pytest.mark.parametrize("name", ["images", "rows"])
def test_load_keeps_outputs_of_version_1_fixtures(name):
    model = Autoencoder.load(FIXTURES / f"autoencoder-v1-{name}.safetensors")
    expected = json.loads((FIXTURES / "expected-outputs.json").read_text())[name]
    label = model.classes[-1:] or None
    sample = model.decode([[1, -0.5]], label)
    assert sample.ravel()[expected["indices"]] == pytest.approx(expected["values"], rel=1e-3)
    assert model.encode(sample, label).matrix[0] == pytest.approx(expected["code"], abs=1e-3)
    corner = model.grid(2, label)[0].ravel()
    assert corner[expected["indices"]] == pytest.approx(expected["corner"], rel=1e-3)


def test_save_accepts_numpy_scalar_parameters(ring, tmp_path):
    model = Autoencoder(dim=np.int64(2), epochs=np.int64(1), lr=np.float32(0.01), threads=1)
    model.fit(ring).save(tmp_path / "m.safetensors")
    assert Autoencoder.load(tmp_path / "m.safetensors").dim == 2


@pytest.mark.parametrize(
    "corrupt",
    [
        lambda contents: contents.metadata.update(shape=[10**6, 10**6, 1]),
        lambda contents: contents.metadata.update(shape=[12, 12]),
        lambda contents: contents.metadata.update(classes=["left"]),
        lambda contents: contents.metadata["settings"].update(kind="gan"),
        lambda contents: contents.tensors.update(
            {"latent.owners": 0 * contents.tensors["latent.owners"]}
        ),
        lambda contents: contents.metadata.update(reading={"overrides": {"header": 3}}),
        lambda contents: contents.metadata.update(
            reading={"overrides": {}, "column_roles": ["id"]}
        ),
        lambda contents: contents.tensors.pop("latent.axes"),
        lambda contents: contents.tensors.update(scale=np.array([np.nan])),
    ],
)
def test_load_rejects_corrupt_file(trained_models, tmp_path, corrupt):
    trained_models["cvae"].save(tmp_path / "valid")
    contents = read_container(tmp_path / "valid")
    corrupt(contents)
    container.save(tmp_path / "modified", contents)
    with pytest.raises(InputError, match="is corrupt"):
        Autoencoder.load(tmp_path / "modified")


def test_load_rejects_other_file_kinds(trained_models, tmp_path):
    trained_models["ae"].save(tmp_path / "m.safetensors")
    Vectors(["a"], [[1.0]]).save(tmp_path / "v.safetensors")
    with pytest.raises(InputError, match="autoencoder"):
        Vectors.load(tmp_path / "m.safetensors")
    with pytest.raises(InputError, match="vectors"):
        Autoencoder.load(tmp_path / "v.safetensors")


@pytest.mark.parametrize("name", ["images", "rows"])
def test_save_writes_exact_keys_of_version_1(name, tmp_path):
    Autoencoder.load(path := FIXTURES / f"autoencoder-v1-{name}.safetensors").save(tmp_path / "m")
    actual, expected = read_container(tmp_path / "m"), read_container(path)
    assert (actual.metadata, list(actual.tensors)) == (expected.metadata, list(expected.tensors))
    for key, tensor in expected.tensors.items():
        np.testing.assert_array_equal(actual.tensors[key], tensor, strict=True)


def test_load_ignores_unknown_fields_and_tensors(tmp_path):
    contents = read_container(path := FIXTURES / "autoencoder-v1-rows.safetensors")
    for fields in (contents.metadata, contents.metadata["settings"], contents.metadata["history"]):
        fields["future_field"] = 1
    contents.tensors["network.future_tensor"] = np.zeros(2)
    container.save(tmp_path / "extended", contents)
    original, extended = Autoencoder.load(path), Autoencoder.load(tmp_path / "extended")
    label = original.classes[-1:] or None
    np.testing.assert_array_equal(extended.sample(3, label), original.sample(3, label))
