"""Start worker actors on the available CPUs of a cluster, and stop them."""

import logging
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from natmal.embeddings.training.backends.ray.connection import ray
from natmal.embeddings.training.backends.ray.placement import Placement, plan_placement
from natmal.embeddings.training.backends.ray.private_api import (
    create_node_affinity,
    get_available_cpus,
)
from natmal.embeddings.training.backends.ray.worker import Worker, compute_source_digest
from natmal.errors import SettingError, TrainingError
from natmal.parameters import format_parameter_name
from natmal.utils.formatting import format_count

logger = logging.getLogger(__name__)

_MAX_RESTARTS = 10  # Per worker, so that one that always runs out of memory ends the run.
_POLL_INTERVAL_SECONDS = 0.05
_AVAILABLE_CPU_TIMEOUT_SECONDS = 60
_START_TIMEOUT_SECONDS = 300
_RELEASE_TIMEOUT_SECONDS = 5


def find_placement(worker_count: int | None, thread_count: int) -> Placement:
    """Plan workers on the CPUs that other jobs have not reserved, waiting briefly if necessary."""
    total_cpus = {
        node["NodeID"]: int(node["Resources"].get("CPU", 0))
        for node in ray.nodes()
        if node["Alive"]
    }
    request = (
        f"{format_count(worker_count or 1, 'worker')} with "
        f"{format_count(abs(thread_count), 'thread')} each"
    )
    capacity = (
        f"{format_count(sum(total_cpus.values()), 'CPU')} on "
        f"{format_count(len(total_cpus), 'node')}"
    )
    parameters = f"{format_parameter_name('workers')} or {format_parameter_name('threads')}"
    if not plan_placement(total_cpus, worker_count, thread_count):
        raise SettingError(
            f"{request} cannot fit on this Ray cluster, which has {capacity}. Lower {parameters}."
        )

    def plan_on_available_cpus() -> Placement | None:
        return plan_placement(get_available_cpus(), worker_count, thread_count)

    if placement := plan_on_available_cpus():
        return placement
    logger.warning(f"Waiting up to {_AVAILABLE_CPU_TIMEOUT_SECONDS} s for CPUs that are in use.")
    if placement := _wait_until(plan_on_available_cpus, _AVAILABLE_CPU_TIMEOUT_SECONDS):
        return placement
    raise TrainingError(
        f"Cannot start {request}: other jobs leave {_count_available_cpus()} of this Ray "
        f"cluster's {capacity} available. Retry later, or lower {parameters}."
    )


@contextmanager
def start_workers(
    placement: Placement, worker_arguments: Sequence[tuple[Any, ...]]
) -> Iterator[list[Any]]:
    """Yield the handle of one `Worker` actor for each tuple of constructor arguments."""
    logger.info(
        f"Starting {format_count(len(placement.node_ids), 'worker')} with "
        f"{format_count(placement.thread_count, 'thread')} each, on "
        f"{format_count(len(set(placement.node_ids)), 'node')}."
    )
    actor_class = ray.remote(
        num_cpus=placement.thread_count,
        max_restarts=_MAX_RESTARTS,
        max_task_retries=-1,
        # A call that recomputes a lost result must not queue behind the calls that wait for it.
        allow_out_of_order_execution=True,
    )(Worker)
    initial_cpu_count = _count_available_cpus()
    workers = [
        actor_class.options(scheduling_strategy=create_node_affinity(node_id)).remote(*arguments)
        for node_id, arguments in zip(placement.node_ids, worker_arguments, strict=True)
    ]
    try:
        _check_workers(workers)
        yield workers
    finally:
        for worker in workers:
            ray.kill(worker)
        # Ray releases CPUs asynchronously, and the next run would be sized without them.
        _wait_until(lambda: _count_available_cpus() >= initial_cpu_count, _RELEASE_TIMEOUT_SECONDS)


def _check_workers(workers: list[Any]) -> None:
    """Raise `TrainingError` unless all workers start, with the driver's version of natmal."""
    digests = [worker.get_source_digest.remote() for worker in workers]
    _, pending = ray.wait(digests, num_returns=len(digests), timeout=_START_TIMEOUT_SECONDS)
    if pending:
        raise TrainingError(
            f"{len(pending)} of {format_count(len(workers), 'worker')} did not start within "
            f"{_START_TIMEOUT_SECONDS} s. `ray status` shows whether another job took their CPUs."
        )
    if set(ray.get(digests)) != {compute_source_digest()}:
        raise TrainingError(
            "A worker has a different version of natmal. Install the same version on all nodes."
        )


def _count_available_cpus() -> int:
    return sum(get_available_cpus().values())


def _wait_until[T](condition: Callable[[], T], timeout_seconds: float) -> T:
    """Poll `condition` until its result is true or the timeout expires. Return the last result."""
    deadline = time.monotonic() + timeout_seconds
    while not (result := condition()) and time.monotonic() < deadline:
        time.sleep(_POLL_INTERVAL_SECONDS)
    return result
