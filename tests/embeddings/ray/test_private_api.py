import os

import pytest

from natmal.embeddings.training.backends.ray import private_api
from natmal.errors import TrainingError

ray_constants = pytest.importorskip("ray._private.ray_constants")


@pytest.mark.parametrize(
    ("target", "create_context"),
    [
        ("ray._private.ray_constants.ENABLE_RAY_CLUSTER", private_api.restrict_to_loopback),
        ("ray._private.node.Node.start_api_server", private_api.restrict_to_loopback),
        (
            "ray._private.ray_constants.RAY_ENABLE_UV_RUN_RUNTIME_ENV",
            private_api.disable_uv_integration,
        ),
    ],
)
def test_override_rejects_missing_target(monkeypatch, target, create_context):
    monkeypatch.delattr(target)
    with pytest.raises(TrainingError, match=f"not supported: it has no {target}"), create_context():
        pass


def test_restrict_to_loopback_restores_previous_state(monkeypatch):
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "1")
    monkeypatch.delenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", raising=False)
    monkeypatch.setattr(ray_constants, "ENABLE_RAY_CLUSTER", True)
    previous_environment = dict(os.environ)
    with private_api.restrict_to_loopback():
        assert not ray_constants.ENABLE_RAY_CLUSTER
        assert os.environ["RAY_USAGE_STATS_ENABLED"] == "0"
    assert ray_constants.ENABLE_RAY_CLUSTER
    assert dict(os.environ) == previous_environment
