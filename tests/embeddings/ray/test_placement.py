from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from natmal.embeddings.training.backends.ray.placement import plan_placement


def name_nodes(cpu_counts):
    return dict(zip("abcdef", cpu_counts, strict=False))


@pytest.mark.parametrize(
    ("cpu_counts", "worker_count", "thread_count", "expected_nodes", "expected_thread_count"),
    [
        ([16, 16, 16], None, -1, "abc", 16),
        ([0, 16, 16], None, -1, "bc", 16),  # A head node without CPUs.
        ([16, 16], 8, -1, "abababab", 4),
        ([16, 16], 3, -1, "aba", 8),
        ([16, 16], None, 4, "ab", 4),
        ([16, 6], None, -1, "ab", 6),
        ([6, 16], 2, -1, "ba", 6),
        ([16, 6], 3, -1, "aba", 6),
        ([6, 16], 1, -1, "b", 16),
        ([16, 2], None, 4, "a", 4),
        ([16, 16, 1], None, -1, "ab", 16),  # The third node would reduce 32 CPUs to 3.
        ([64, 2], 2, -1, "aa", 32),
    ],
)
def test_plan_placement_spreads_workers_with_maximum_threads(
    cpu_counts, worker_count, thread_count, expected_nodes, expected_thread_count
):
    placement = plan_placement(name_nodes(cpu_counts), worker_count, thread_count)
    assert placement == (list(expected_nodes), expected_thread_count)


@given(
    st.lists(st.integers(0, 12), max_size=6),
    st.none() | st.integers(1, 20),
    st.just(-1) | st.integers(1, 8),
)
def test_plan_placement_fits_whenever_possible(cpu_counts, worker_count, thread_count):
    node_cpus = name_nodes(cpu_counts)
    placement = plan_placement(node_cpus, worker_count, thread_count)
    slot_count = sum(cpu_count // abs(thread_count) for cpu_count in cpu_counts)
    assert (placement is not None) == (slot_count >= (worker_count or 1))
    if placement:
        assert worker_count in (None, len(placement.node_ids))
        assert thread_count in (-1, placement.thread_count)
        for node_id, assigned_count in Counter(placement.node_ids).items():
            assert assigned_count * placement.thread_count <= node_cpus[node_id]
