"""Connect to a Ray cluster or start a local one, and wait for results."""

import logging
import math
import signal
import socket
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from natmal.embeddings.training.backends.ray.private_api import (
    disable_uv_integration,
    restrict_to_loopback,
)
from natmal.errors import MissingExtraError, NatmalError, SettingError, TrainingError
from natmal.parameters import format_parameter_name
from natmal.utils.resources import count_usable_cores

try:
    import ray as ray
except ImportError as error:
    raise MissingExtraError("Training on a cluster", "ray") from error

logger = logging.getLogger(__name__)

type ObjectRef = Any  # Ray does not fetch a `ray.ObjectRef` that is nested in another argument.

_LOGGING_OPTIONS = {"logging_level": logging.ERROR, "log_to_driver": False}
# Ray creates Unix sockets under its temporary directory, and their paths are limited to 107 bytes.
_MAX_TEMPORARY_PATH_LENGTH = 24
_CONNECT_TIMEOUT_SECONDS = 10
_WAIT_WARNING_TIMEOUT_SECONDS = 60


@contextmanager
def connect_to_cluster(address: str, min_local_cpu_count: int) -> Iterator[None]:
    """Connect to Ray for the duration of the context, and translate its errors.

    With `address="local"`, start a cluster that has at least `min_local_cpu_count` CPUs.
    """
    with ExitStack() as stack:
        if not ray.is_initialized():
            # `ray.init` replaces the SIGTERM handler.
            if threading.current_thread() is threading.main_thread():
                stack.callback(signal.signal, signal.SIGTERM, signal.getsignal(signal.SIGTERM))
            stack.enter_context(disable_uv_integration())
            if address == "local":
                temporary_directory = stack.enter_context(_create_temporary_directory())
                stack.enter_context(restrict_to_loopback())
                stack.callback(ray.shutdown)
                cpu_count = max(min_local_cpu_count, count_usable_cores())
                _start_local_cluster(temporary_directory, cpu_count)
            else:
                stack.callback(ray.shutdown)
                _join_cluster(address)
        elif address != "auto":
            raise SettingError(
                f'ray is "{address}", but this process is already connected to Ray. Set ray="auto".'
            )
        try:
            yield
        except ray.exceptions.RayError as error:
            cause = getattr(error, "cause", None)
            if isinstance(cause, NatmalError):
                raise cause from None
            reason = str(error).strip().splitlines()[-1]
            raise TrainingError(f"A Ray worker failed: {reason}") from error


def wait_for_results(results: list[ObjectRef], is_aborted: Callable[[], bool]) -> None:
    """Wait until all `results` are ready, or raise `InterruptedError` once `is_aborted()`.

    There is no timeout, because an error would discard the training since the last checkpoint.
    Ray waits silently for CPUs on which to restart a lost worker, so a long wait logs a warning.
    """
    warning_time = time.monotonic() + _WAIT_WARNING_TIMEOUT_SECONDS
    while ray.wait(results, num_returns=len(results), timeout=0.2, fetch_local=False)[1]:
        if is_aborted():
            raise InterruptedError
        if time.monotonic() > warning_time:
            warning_time = math.inf
            logger.warning("Waiting for the workers. `ray status` shows whether one needs CPUs.")


def _start_local_cluster(temporary_directory: str, cpu_count: int) -> None:
    try:
        ray.init(
            "local",
            num_cpus=cpu_count,
            num_gpus=0,
            resources={"TPU": 0},  # Ray queries a cloud metadata service about any TPU it detects.
            include_dashboard=False,
            _temp_dir=temporary_directory,
            **_LOGGING_OPTIONS,
        )
    except (OSError, RuntimeError, ray.exceptions.RayError) as error:
        raise TrainingError(f"Cannot start a local Ray cluster: {error}") from error


def _join_cluster(address: str) -> None:
    try:
        if address != "auto":  # Ray would retry an unreachable address for minutes.
            host, _, port = address.rpartition(":")
            endpoint = host.strip("[]"), int(port)
            socket.create_connection(endpoint, _CONNECT_TIMEOUT_SECONDS).close()
        ray.init(address, **_LOGGING_OPTIONS)
    except ray.exceptions.AuthenticationError as error:
        raise TrainingError(
            f"Cannot join the Ray cluster at {address}: the authentication token is missing or "
            "does not match. Copy ~/.ray/auth_token from the head node to this machine. If the "
            "cluster was started with RAY_AUTH_MODE=disabled, set that variable here too."
        ) from error
    except (OSError, OverflowError, RuntimeError, ray.exceptions.RayError) as error:
        raise TrainingError(
            f"Cannot join a Ray cluster at {address}: {str(error).rstrip('.')}. Run natmal on one "
            f"of its nodes, and set {format_parameter_name('ray')} to the address that "
            "`ray start --head` printed."
        ) from error


def _create_temporary_directory() -> tempfile.TemporaryDirectory[str]:
    parent = None if len(tempfile.gettempdir()) <= _MAX_TEMPORARY_PATH_LENGTH else "/tmp"
    return tempfile.TemporaryDirectory(prefix="natmal-", dir=parent, ignore_cleanup_errors=True)
