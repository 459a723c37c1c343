import pytest

ray = pytest.importorskip("ray")

from natmal.embeddings.training.backends.ray import worker_pool  # noqa: E402
from natmal.errors import SettingError  # noqa: E402


@pytest.fixture(autouse=True)
def mock_nodes(monkeypatch):
    nodes = [
        {"NodeID": node_id, "Alive": node_id != "dead", "Resources": {"CPU": 4.0}}
        for node_id in ("a", "b", "dead")
    ]
    monkeypatch.setattr(ray, "nodes", lambda: nodes)


@pytest.mark.parametrize(("worker_count", "thread_count"), [(9, -1), (1, 5), (3, 3)])
def test_find_placement_rejects_request_that_exceeds_cluster(worker_count, thread_count):
    with pytest.raises(SettingError, match="8 CPUs on 2 nodes"):
        worker_pool.find_placement(worker_count, thread_count)


def test_find_placement_waits_for_reserved_cpus(monkeypatch):
    snapshots = iter([{"a": 0, "b": 0}, {"a": 0, "b": 1}, {"a": 3, "b": 2}])
    monkeypatch.setattr(worker_pool, "get_available_cpus", lambda: next(snapshots))
    assert worker_pool.find_placement(2, -1) == (["a", "b"], 2)
