"""Training on real Ray clusters: on loopback, and in a network namespace where one is permitted."""

import ipaddress
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

pytest.importorskip("ray")

NAMESPACE_SCRIPT = 'ip link set lo up && exec "$@"'
NAMESPACE_PREFIX = ["unshare", "--map-root-user", "--net", "sh", "-c", NAMESPACE_SCRIPT, "-"]


def run_scenario(name):
    can_isolate = shutil.which("unshare") and subprocess.call([*NAMESPACE_PREFIX, "true"]) == 0
    # tmp_path is too long for the paths of Ray's sockets.
    with tempfile.TemporaryDirectory(prefix="", dir="/tmp", ignore_cleanup_errors=True) as home:
        (temporary_directory := Path(home, "tmp")).mkdir()
        command = [sys.executable, Path(__file__).with_name("scenarios.py"), name, home]
        # At Ray's default low priority, workers would starve beside other tests.
        variables = {"HOME": home, "TMPDIR": str(temporary_directory), "RAY_worker_niceness": "0"}
        subprocess.run(
            [*NAMESPACE_PREFIX, *command] if can_isolate else command,
            env=os.environ | variables,
            timeout=900,
            check=True,
        )
        return json.loads(Path(home, "results.json").read_text())


@pytest.fixture(scope="module")
def runs():
    return run_scenario("multiple_nodes")


@pytest.fixture(scope="module")
def interrupted_run():
    return run_scenario("interrupted_command")


def test_fit_starts_one_worker_per_node(runs):
    node_ids = runs["distributed"]["node_ids"]
    assert len(set(node_ids)) == len(node_ids) == 2


def test_fit_spreads_workers_over_unequal_nodes(runs):
    node_ids = runs["unequal_nodes"]["node_ids"]
    assert len(set(node_ids)) == len(node_ids) == 2
    assert runs["large_node_id"] in node_ids


def test_fit_uses_only_unreserved_cpus(runs):
    run = runs["partly_reserved"]
    assert "Starting 2 workers with 1 thread each, on 2 nodes." in run["log"]
    assert runs["large_node_id"] not in run["node_ids"]
    assert run["digest"] == runs["distributed"]["digest"]


def test_fit_does_not_upload_working_directory_under_uv_run(runs):
    assert runs["distributed"]["runtime_env"].keys().isdisjoint(["working_dir", "py_executable"])


def test_workers_apply_table_parameters(runs):
    assert runs["table_counts"] == {"a": 400, "b": 400, "c": 400}


def test_fit_rejects_group_column(runs):
    assert "(--group-column) needs all rows" in runs["event_log"]["error"]


def test_driver_does_not_open_corpus(runs):
    assert not runs["driver_opened_corpus"]


def test_fit_closes_connection_that_it_opened(runs):
    assert not runs["is_connected_after_fit"]


@pytest.mark.parametrize("suffix", ["", "_fasttext", "_warm_start"])
def test_two_nodes_match_single_machine_quality(runs, suffix):
    single, distributed = runs[f"single{suffix}"], runs[f"distributed{suffix}"]
    assert distributed["counts"] == single["counts"]
    assert distributed["losses"][-1] == pytest.approx(single["losses"][-1], rel=0.02)
    assert distributed["topic_precision"] > 0.99


@pytest.mark.parametrize(
    ("name", "restart_count"), [("distributed", 0), ("workers_killed", 2), ("node_lost", 1)]
)
def test_worker_restart_does_not_change_vectors(runs, name, restart_count):
    assert runs[name]["log"].count("Ray restarted 1 worker.") == restart_count
    assert runs[name]["digest"] == runs["distributed"]["digest"]
    assert runs[name]["losses"] == runs["distributed"]["losses"]


def test_resumed_run_matches_uninterrupted_run(runs):
    assert runs["stopped"]["error"] == "Stopped."
    assert "from the checkpoint, at 33%." in runs["resumed"]["log"]
    assert runs["resumed"]["digest"] == runs["distributed"]["digest"]


def test_warm_start_adds_words_without_changing_frozen_rows(runs):
    assert "Added 24 words" in runs["distributed_warm_start"]["log"]
    assert not runs["frozen_rows_changed"]


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("changed_worker_count", "topics.txt among 2 workers"),
        ("missing_column", "topics.txt is not a table"),
        ("too_many_workers", "3 workers with 1 thread each cannot fit"),
        ("fully_reserved", "other jobs leave 0 of this Ray cluster's 6 CPUs on 3 nodes"),
        ("reserved_during_start", "1 of 1 worker did not start"),
        ("missing_token", "Copy ~/.ray/auth_token from the head node"),
        ("wrong_token", "Copy ~/.ray/auth_token from the head node"),
    ],
)
def test_error_message_names_cause(runs, name, message):
    assert message in runs[name]["error"]
    assert "Traceback" not in runs[name]["error"]


def test_input_error_names_host_of_worker(runs):
    assert runs["missing_column"]["error"].startswith(f"On {socket.gethostname()}: ")


def test_local_cluster_uses_only_loopback(interrupted_run):
    addresses = set(map(ipaddress.ip_address, interrupted_run["addresses"]))
    assert addresses
    for address in addresses:
        assert (getattr(address, "ipv4_mapped", None) or address).is_loopback


def test_local_cluster_has_no_dashboard(interrupted_run):
    assert any("raylet" in line for line in interrupted_run["command_lines"])
    assert not any("dashboard.py" in line for line in interrupted_run["command_lines"])


def test_no_process_requests_external_route(runs, interrupted_run):
    if interrupted_run["routing_failures"] is None:
        pytest.skip("needs a network namespace")
    assert interrupted_run["routing_failures"] == runs["routing_failures"] == 0


def test_sigint_saves_checkpoint(interrupted_run):
    assert interrupted_run["exit_status"] == -signal.SIGINT
    assert "Saved a checkpoint" in interrupted_run["stderr"]
    assert "Traceback" not in interrupted_run["stderr"]


def test_sigint_leaves_no_processes_or_temporary_files(interrupted_run):
    assert interrupted_run["remaining_processes"] == []
    assert interrupted_run["files"] == ["run/checkpoint.safetensors"]
