from contextlib import contextmanager
from functools import cache

import numpy as np
import pytest
import torch

from natmal import Autoencoder, Classifier
from natmal.neural.device import override_flags

TEXTS = ["a warm film", "warm and funny", "a dull film", "dull and long"]
IMAGES = np.random.default_rng(0).integers(0, 256, (8, 6, 6), np.uint8)


@contextmanager
def use_default_dtype(dtype):
    torch.set_default_dtype(dtype)
    try:
        yield
    finally:
        torch.set_default_dtype(torch.float32)


CALLER_CONTEXTS = {
    "no_grad": torch.no_grad,
    "inference_mode": torch.inference_mode,
    "autocast": lambda: torch.autocast("cpu", torch.bfloat16),
    "float64": lambda: use_default_dtype(torch.float64),
    "bfloat16": lambda: use_default_dtype(torch.bfloat16),
    "default device": lambda: torch.device("meta"),
    "cudnn precision": lambda: override_flags(torch.backends.cudnn.conv, fp32_precision="ieee"),
    "mkldnn precision": lambda: override_flags(torch.backends.mkldnn.matmul, fp32_precision="bf16"),
}


def get_torch_state():
    return (
        torch.is_grad_enabled(),
        torch.is_inference_mode_enabled(),
        torch.is_autocast_enabled("cpu"),
        torch.get_default_dtype(),
        torch.get_default_device(),
        torch.get_num_threads(),
        torch.backends.cudnn.enabled,
        torch.backends.cudnn.conv.fp32_precision,
        torch.backends.mkldnn.matmul.fp32_precision,
        torch.get_rng_state().numpy().tobytes(),
    )


def run_model(model, path):
    """Train, save, load and use a model, and return its outputs."""
    if model == "autoencoder":
        Autoencoder(kind="vae", hidden=16, epochs=2, threads=1).fit(IMAGES).save(path)
        return Autoencoder.load(path, threads=1).reconstruct(IMAGES)
    classifier = Classifier(model=model, dim=32, hidden=32, epochs=3, threads=1)
    classifier.fit(TEXTS, [1, 1, 0, 0]).save(path)
    loaded = Classifier.load(path).set_params(threads=1)
    weights = [reason.weight for reasons in loaded.explain(TEXTS) for reason in reasons]
    assert weights
    return np.append(loaded.logits(TEXTS), weights)


@pytest.fixture(scope="module")
def get_expected_outputs(tmp_path_factory):
    return cache(lambda model: run_model(model, tmp_path_factory.mktemp("models") / model))


@pytest.mark.parametrize("context", CALLER_CONTEXTS)
@pytest.mark.parametrize("model", ["lstm", "gru", "transformer", "autoencoder"])
def test_models_are_isolated_from_caller_state(model, context, get_expected_outputs, tmp_path):
    expected = get_expected_outputs(model)
    with CALLER_CONTEXTS[context]():
        state = get_torch_state()
        np.testing.assert_allclose(run_model(model, tmp_path / "model"), expected, 0, 1e-5)
        assert get_torch_state() == state
