"""The private Ray attributes that natmal needs, because they have no public equivalent."""

import os
import pkgutil
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from importlib.metadata import version
from typing import Any

from natmal.errors import PYTHON, TrainingError


def get_available_cpus() -> dict[str, int]:
    """Return the number of unreserved CPUs on each live node, by node ID."""
    resources = _resolve_attribute("ray._private.state", "available_resources_per_node")()
    return {node_id: int(amounts.get("CPU", 0)) for node_id, amounts in resources.items()}


def create_node_affinity(node_id: str) -> Any:
    """Return a scheduling strategy for `node_id` that uses another node if it is dead or full."""
    strategy = _resolve_attribute(
        "ray.util.scheduling_strategies", "NodeAffinitySchedulingStrategy"
    )
    return strategy(node_id, soft=True, _spill_on_unavailable=True)


def disable_uv_integration() -> AbstractContextManager[None]:
    """Stop `ray.init` from uploading the working directory when the process runs under `uv run`.

    Ray reads the environment variable of the same name at import, which may precede natmal's.
    """
    return _override_attribute("ray._private.ray_constants", "RAY_ENABLE_UV_RUN_RUNTIME_ENV", False)


@contextmanager
def restrict_to_loopback() -> Iterator[None]:
    """Make Ray nodes that start in this context listen on loopback and contact no other host.

    By default, Ray finds its own address from the route to a public DNS server. Even with the
    dashboard and usage reports disabled, it also starts a dashboard process that sends requests to
    the metadata services of three cloud providers.
    """
    variables = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_USAGE_STATS_ENABLED": "0"}
    with (
        # This process has already read the first variable into this constant.
        _override_attribute("ray._private.ray_constants", "ENABLE_RAY_CLUSTER", False),
        _override_attribute("ray._private.node.Node", "start_api_server", lambda *_, **__: None),
        _override_environment(variables),
    ):
        yield


def _resolve_attribute(owner_path: str, name: str) -> Any:
    try:
        return getattr(pkgutil.resolve_name(owner_path), name)
    except (ImportError, AttributeError) as error:
        raise TrainingError(
            f"Ray {version('ray')} is not supported: it has no {owner_path}.{name}. "
            f'Install a supported version with: {PYTHON} -m pip install "natmal[ray]"'
        ) from error


@contextmanager
def _override_attribute(owner_path: str, name: str, value: object) -> Iterator[None]:
    previous_value = _resolve_attribute(owner_path, name)
    owner = pkgutil.resolve_name(owner_path)
    setattr(owner, name, value)
    try:
        yield
    finally:
        setattr(owner, name, previous_value)


@contextmanager
def _override_environment(variables: Mapping[str, str]) -> Iterator[None]:
    previous_values = {name: os.environ[name] for name in variables if name in os.environ}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in variables:
            os.environ.pop(name, None)
        os.environ.update(previous_values)
