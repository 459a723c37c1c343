import numpy as np
import pytest


@pytest.fixture(scope="session")
def long_corpus(tmp_path_factory):
    """A corpus long enough for three threads, with both frequent and rare words."""
    word_ids = np.random.default_rng(0).zipf(1.3, (10_000, 20)) % 3000
    path = tmp_path_factory.mktemp("long") / "text.txt"
    path.write_text(
        "\n".join(" ".join(f"w{word_id}" for word_id in line) for line in word_ids.tolist())
    )
    return path
