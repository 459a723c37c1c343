import json
import re

import numpy as np
import pytest

from natmal import NatmalError, Vectors, explore
from natmal.visualization.explorer import page


def test_explore_stores_20000_words_of_100_dimensions_in_under_5_mb(monkeypatch):
    # The coordinates do not affect the size, so t-SNE is skipped.
    monkeypatch.setattr(page, "project_to_2d", lambda matrix, *_: matrix[:, :2])
    matrix = np.random.default_rng(0).normal(size=(20_001, 100))
    words = [f"대한민국의{row}" for row in range(20_001)]
    html = explore(Vectors(words, matrix, counts=np.arange(30_001, 10_000, -1))).html
    assert len(html.encode()) < 5e6
    assert words[19_999] in html
    assert words[20_000] not in html


def test_explore_embeds_only_expected_keys():
    html = explore(Vectors("ab", np.eye(2))).html
    data = json.loads(re.search('type="application/json">(.*?)</script>', html)[1])
    expected_keys = ["words", "counts", "tokenizer", "caseFolds", "points", "hues"]
    assert list(data) == [*expected_keys, "mean", "scales", "codes"]


@pytest.mark.parametrize(
    ("vectors", "parameters", "message"),
    [
        (Vectors([], np.empty((0, 3))), {}, "no words"),
        (Vectors("ab", [[1.0], [np.nan]], copy=False), {}, "'b' .*finite"),
        (np.eye(3), {}, "Vectors"),
        (Vectors("a", [[1]]), {"limit": 0}, "limit"),
        (Vectors("a", [[1]]), {"seed": -1}, "seed"),
        (Vectors("ab", np.broadcast_to(np.float32(1), (2, 10**8)), copy=False), {}, "to 1 or less"),
    ],
)
def test_explore_rejects_invalid_input(vectors, parameters, message):
    with pytest.raises(NatmalError, match=message):
        explore(vectors, **parameters)
