"""Training runs on real Ray clusters, for test_cluster_training.py.

`python scenarios.py SCENARIO DIRECTORY` writes DIRECTORY/results.json.
"""

import hashlib
import json
import logging
import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from itertools import count
from logging.handlers import BufferingHandler
from pathlib import Path
from unittest.mock import patch

import numpy as np
import psutil
import ray
from ray.cluster_utils import Cluster

from natmal import FastText, NatmalError, Vectors, Word2Vec
from natmal.embeddings.training.backends.ray import worker_pool
from natmal.embeddings.training.backends.ray.driver import ClusterTrainer
from natmal.embeddings.training.backends.ray.private_api import (
    get_available_cpus,
    restrict_to_loopback,
)

PARAMETERS = {"dim": 24, "epochs": 3, "seed": 7, "threads": 1}
TOPICS = ["apple", "brick", "cloud", "dance"]
NODE_OPTIONS = {"num_gpus": 0, "resources": {"TPU": 0}}
FAST_HEALTH_CHECKS = {"health_check_initial_delay_ms": 0, "health_check_period_ms": 200}
UV_DETECTOR = "ray._private.runtime_env.uv_runtime_env_hook._get_uv_run_cmdline"


def write_corpus(path):
    """Write lines that are sorted by topic. Each word is a topic followed by a frequency rank."""
    ranks = np.random.default_rng(0).zipf(1.3, (len(TOPICS), 6000, 12)) % 60
    lines = (
        " ".join(f"{topic}{rank}" for rank in line)
        for topic, topic_lines in zip(TOPICS, ranks.tolist(), strict=True)
        for line in topic_lines
    )
    path.write_text("\n".join(lines))
    return path


def summarize_vectors(vectors):
    neighbor_lists = vectors.nearest(list(vectors.words), topn=5)
    has_same_topic = [
        word[:5] == neighbor[:5]
        for word, neighbors in zip(vectors.words, neighbor_lists, strict=True)
        for neighbor, _ in neighbors
    ]
    return {
        "digest": hashlib.sha256(np.ascontiguousarray(vectors.matrix)).hexdigest(),
        "counts": list(zip(vectors.words, vectors.counts.tolist(), strict=True)),
        "losses": vectors.settings["losses"],
        "topic_precision": np.mean(has_same_topic),
    }


def fit_model(model, corpus, **fit_options):
    """Return the log of the run, with a summary of its vectors or its error message."""
    logger, handler = logging.getLogger("natmal"), BufferingHandler(1000)
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    try:
        result = summarize_vectors(model.fit(corpus, **fit_options).vectors)
    except NatmalError as error:
        result = {"error": str(error)}
    logger.removeHandler(handler)
    return result | {"log": "\n".join(record.getMessage() for record in handler.buffer)}


def create_model(model_class=Word2Vec, **parameters):
    return model_class(**PARAMETERS | {"ray": "auto"} | parameters)


@contextmanager
def call_after_rounds(round_numbers, callback):
    """Call `callback(workers)` after each of these rounds, once the next has been submitted."""
    original_method, counter = ClusterTrainer._apply_merged_deltas, count(1)

    def call_and_continue(trainer, merged_refs):
        if next(counter) in round_numbers:
            callback(trainer._corpus.workers)
        return original_method(trainer, merged_refs)

    with patch.object(ClusterTrainer, "_apply_merged_deltas", call_and_continue):
        yield


def get_node_id(worker):
    return ray.get(worker.__ray_call__.remote(lambda _: ray.get_runtime_context().get_node_id()))


def kill_last_worker(workers):
    os.kill(ray.get(workers[-1].__ray_call__.remote(lambda _: os.getpid())), signal.SIGKILL)


def fit_and_inspect(model, corpus):
    """Like `fit_model`, but also return the workers' node IDs and the job's runtime environment."""
    details = {}

    def inspect_job(workers):
        details["node_ids"] = list(map(get_node_id, workers))
        details["runtime_env"] = dict(ray.get_runtime_context().runtime_env)

    with call_after_rounds([1], inspect_job):
        return fit_model(model, corpus) | details


def run_connection_cases(cluster, corpus):
    """Runs in which natmal connects to the cluster itself."""
    opened_paths, results = [], {}
    sys.addaudithook(lambda event, args: event == "open" and opened_paths.append(str(args[0])))
    with patch(UV_DETECTOR, return_value=["uv", "run", "natmal", "train"]):
        results["distributed"] = fit_and_inspect(create_model(ray=cluster.address), corpus)
    results["driver_opened_corpus"] = str(corpus) in opened_paths
    results["is_connected_after_fit"] = ray.is_initialized()

    with call_after_rounds([5, 18], kill_last_worker):
        results["workers_killed"] = fit_model(create_model(ray=cluster.address), corpus)

    command = [sys.executable, "-m", "natmal", "train", corpus, "-o", "out.safetensors"]
    (empty_home := corpus.with_name("empty_home")).mkdir()
    environment = {name: value for name, value in os.environ.items() if name != "RAY_AUTH_TOKEN"}
    for name, variables in [
        ("missing_token", {"HOME": str(empty_home)}),
        ("wrong_token", {"RAY_AUTH_TOKEN": "0" * 64}),
    ]:
        process = subprocess.run(
            [*command, "--ray", cluster.address],
            env=environment | variables,
            capture_output=True,
            text=True,
            timeout=120,
        )
        results[name] = {"error": process.stderr}
    return results


def run_recovery_cases(cluster, corpus):
    cluster.add_node(num_cpus=1, **NODE_OPTIONS)  # A spare node for the restarted worker.

    def remove_node(workers):
        node_ids = set(map(get_node_id, workers))
        node = next(node for node in cluster.worker_nodes if node.node_id in node_ids)
        cluster.remove_node(node, allow_graceful=False)

    def stop_training(*_):
        raise NatmalError("Stopped.")

    with call_after_rounds([14], remove_node):
        results = {"node_lost": fit_model(create_model(workers=2), corpus)}
    parameters = {"checkpoint": corpus.with_name("run"), "checkpoint_every": 0}
    results["stopped"] = fit_model(create_model(**parameters), corpus, on_epoch=stop_training)
    results["changed_worker_count"] = fit_model(create_model(**parameters, workers=1), corpus)
    results["resumed"] = fit_model(create_model(**parameters), corpus)
    return results


def reserve_cpus(bundles):
    """Reserve CPUs as another job would, and wait until Ray reports them as unavailable."""
    expected_count = sum(get_available_cpus().values()) - sum(bundles)
    group = ray.util.placement_group([{"CPU": cpu_count} for cpu_count in bundles])
    assert group.wait(60)
    deadline = time.monotonic() + 60
    while sum(get_available_cpus().values()) != expected_count:
        assert time.monotonic() < deadline
        time.sleep(0.05)


def run_placement_cases(cluster, corpus):
    """Runs on nodes with 4, 1 and 1 CPUs, of which other jobs reserve more and more."""
    large_node = cluster.add_node(num_cpus=4, **NODE_OPTIONS)
    results = {"large_node_id": large_node.node_id}
    results["unequal_nodes"] = fit_and_inspect(create_model(workers=2, threads=-1), corpus)
    reserve_cpus([4])
    results["partly_reserved"] = fit_and_inspect(create_model(threads=-1), corpus)
    reserve_cpus([1, 1])
    with patch.object(worker_pool, "_AVAILABLE_CPU_TIMEOUT_SECONDS", 0.2):
        results["fully_reserved"] = fit_model(create_model(), corpus)
    # Another job reserves the CPUs after natmal has found them available.
    with (
        patch.object(worker_pool, "get_available_cpus", return_value={large_node.node_id: 4}),
        patch.object(worker_pool, "_START_TIMEOUT_SECONDS", 0.2),
    ):
        results["reserved_during_start"] = fit_model(create_model(), corpus)
    return results


@restrict_to_loopback()
def run_multiple_nodes(directory):
    corpus, single_machine_model = write_corpus(directory / "topics.txt"), Word2Vec(**PARAMETERS)
    # These runs also fill the kernel cache, so that the workers need not each compile.
    results = {"single": fit_model(single_machine_model, corpus)}
    results["single_fasttext"] = fit_model(FastText(**PARAMETERS), corpus)
    words = [word for word in single_machine_model.vectors.words if word[-1] != "3"]
    counts = np.ones(len(words), int)
    initial_vectors = Vectors(words, single_machine_model.vectors[words], counts=counts)
    warm_start = {"init": initial_vectors, "freeze": True}
    results["single_warm_start"] = fit_model(Word2Vec(**PARAMETERS, **warm_start), corpus)

    cluster = Cluster()
    try:
        head_options = {"include_dashboard": False, "_system_config": FAST_HEALTH_CHECKS}
        cluster.add_node(num_cpus=1, **NODE_OPTIONS, **head_options)
        cluster.add_node(num_cpus=1, **NODE_OPTIONS)
        results |= run_connection_cases(cluster, corpus)

        ray.init(cluster.address, logging_level=logging.ERROR)
        results |= run_recovery_cases(cluster, corpus)
        results["distributed_fasttext"] = fit_model(create_model(FastText), corpus)
        model = create_model(**warm_start)
        results["distributed_warm_start"] = fit_model(model, corpus)
        results["frozen_rows_changed"] = bool(
            (model.vectors[words] != initial_vectors.matrix).any()
        )
        results["missing_column"] = fit_model(create_model(text_column="review", workers=1), corpus)
        (table := corpus.with_name("table.txt")).write_text("7@a b c\n" * 400)
        model = create_model(delimiter="@", header=False, text_column=2, workers=1)
        model.fit(table)
        results["table_counts"] = dict(zip(model.wv.words, model.wv.counts.tolist(), strict=True))
        results["event_log"] = fit_model(create_model(group_column=1, workers=1), table)
        results["too_many_workers"] = fit_model(create_model(workers=3), corpus)
        results |= run_placement_cases(cluster, corpus)
    finally:
        ray.shutdown()
        cluster.shutdown()
    return results


def run_interrupted_command(directory):
    """Run `natmal train --ray local`, and send SIGINT after the first epoch."""
    corpus = write_corpus(directory / "topics.txt")
    flags = ["--ray", "local", "--workers", "2", "--threads", "1", "--epochs", "1000"]
    flags += ["--checkpoint", directory / "run", "-o", directory / "out.safetensors"]
    command = [sys.executable, "-m", "natmal", "train", corpus, *flags]
    driver = psutil.Popen(command, stderr=subprocess.PIPE, text=True, process_group=0)
    try:
        stderr = ""
        while "Epoch 1 " not in stderr:
            stderr += driver.stderr.readline() or sys.exit(stderr)
        children = driver.children(recursive=True)
        processes = [driver, *children]
        sockets = [socket for process in processes for socket in process.net_connections()]
        command_lines = [" ".join(process.cmdline()[:3]) for process in processes]
        os.killpg(driver.pid, signal.SIGINT)
        stderr += driver.communicate(timeout=100)[1]
    finally:
        if driver.poll() is None:
            driver.kill()
    _, remaining = psutil.wait_procs(children, timeout=10)
    endpoints = [endpoint for socket in sockets for endpoint in (socket.laddr, socket.raddr)]
    return {
        "exit_status": driver.returncode,
        "stderr": stderr,
        "addresses": [endpoint.ip for endpoint in endpoints if endpoint],
        "command_lines": command_lines,
        "remaining_processes": [
            process.name() for process in remaining if process.status() != psutil.STATUS_ZOMBIE
        ],
        "files": sorted(str(path.relative_to(directory)) for path in directory.glob("[rt]*/[!.]*")),
    }


def count_routing_failures():
    """Return the failed route lookups in this network namespace, or None if it is not isolated."""
    if list(psutil.net_if_addrs()) != ["lo"]:
        return None
    names, values = (line.split() for line in Path("/proc/net/snmp").read_text().split("\n")[:2])
    return int(values[names.index("OutNoRoutes")])


SCENARIOS = {"multiple_nodes": run_multiple_nodes, "interrupted_command": run_interrupted_command}

if __name__ == "__main__":
    run_scenario, output_directory = SCENARIOS[sys.argv[1]], Path(sys.argv[2])
    os.chdir(output_directory)
    output = run_scenario(output_directory) | {"routing_failures": count_routing_failures()}
    (output_directory / "results.json").write_text(json.dumps(output))
