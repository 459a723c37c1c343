import subprocess
import sys

import pytest

SCRIPT = """
import os, signal, sys
import numpy as np
from natmal import Autoencoder, Classifier

texts = [f"word{row} word{row % 2} " * 30 for row in range(200)]
labels, rows = np.arange(200) % 2, np.random.default_rng(0).normal(size=(400, 300))
gru = Classifier(model="gru", epochs=1, batch_size=100, threads=2, device="cpu")
gru.fit(texts, labels).save(sys.argv[1])
autoencoder = Autoencoder(epochs=1, threads=2, device="cpu").fit(rows)
linear = Classifier(threads=2).fit(texts, labels)
operations = [
    lambda: gru.logits(texts),
    lambda: Classifier.load(sys.argv[1]).set_params(threads=2, device="cpu").logits(texts),
    lambda: autoencoder.reconstruct(rows),
    lambda: linear.logits(texts),
    lambda: Classifier(threads=2).fit(texts, labels).logits(texts),
]
expected_outputs = [operation() for operation in operations]
if not (child_id := os.fork()):
    signal.alarm(60)  # terminates the child if it deadlocks
    for operation, expected in zip(operations, expected_outputs):
        print(np.allclose(operation(), expected, atol=1e-3), flush=True)
    os._exit(0)
os.waitpid(child_id, 0)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="fork is the default only on Linux servers")
def test_models_work_in_child_forked_after_use(tmp_path):
    command = [sys.executable, "-c", SCRIPT, tmp_path / "model"]
    process = subprocess.run(command, capture_output=True, text=True)
    assert process.stdout.split() == ["True"] * 5, process.stderr
