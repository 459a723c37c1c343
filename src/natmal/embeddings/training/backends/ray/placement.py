"""Choose the number of workers, their thread count and their nodes."""

from collections.abc import Mapping
from typing import NamedTuple


class Placement(NamedTuple):
    """The node of each worker, and the number of threads that every worker gets."""

    node_ids: list[str]
    thread_count: int

    @property
    def cpu_count(self) -> int:
        """The number of CPUs that all workers reserve together."""
        return len(self.node_ids) * self.thread_count


def plan_placement(
    node_cpus: Mapping[str, int], worker_count: int | None, thread_count: int
) -> Placement | None:
    """Spread workers over as many nodes as possible, or return None if they do not fit.

    `node_cpus` maps node IDs to CPU counts. `worker_count=None` means one worker per node, and
    `thread_count=-1` means as many threads as fit.

    Shards are equal and rounds are synchronous, so all workers get the same thread count, which
    the smallest node limits. Small nodes are excluded if they would cut the number of CPUs in use
    to less than half of what the larger nodes alone provide.
    """
    nodes = [node for node in node_cpus.items() if node[1] >= abs(thread_count)]
    nodes.sort(key=lambda node: -node[1])
    candidates = [
        placement
        for node_count in range(min(len(nodes), worker_count or len(nodes)), 0, -1)
        if (placement := _fill_nodes(nodes[:node_count], worker_count or node_count, thread_count))
    ]
    max_cpu_count = max((placement.cpu_count for placement in candidates), default=0)
    return next((plan for plan in candidates if 2 * plan.cpu_count >= max_cpu_count), None)


def _fill_nodes(
    nodes: list[tuple[str, int]], worker_count: int, requested_thread_count: int
) -> Placement | None:
    """Assign workers to all of `nodes`, which are sorted by descending CPU count, round-robin."""
    is_automatic = requested_thread_count == -1
    for thread_count in range(nodes[-1][1], 0, -1) if is_automatic else [requested_thread_count]:
        if sum(cpu_count // thread_count for _, cpu_count in nodes) >= worker_count:
            node_ids = [
                node_id
                for slot in range(nodes[0][1] // thread_count)
                for node_id, cpu_count in nodes
                if slot < cpu_count // thread_count
            ]
            return Placement(node_ids[:worker_count], thread_count)
    return None
