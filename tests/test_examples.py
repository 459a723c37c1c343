"""The scripts in examples/, run unmodified on small synthetic files."""

import random
import re
import runpy
import sys
from pathlib import Path

import pytest
from gensim.models import KeyedVectors

from natmal import Classifier, Vectors

EXAMPLES_DIRECTORY = Path(__file__).parents[1] / "examples"


@pytest.fixture
def run_example(tmp_path, monkeypatch, capsys):
    """A function that runs a script in an empty directory on one input file, and returns stdout."""
    monkeypatch.chdir(tmp_path)

    def run_script(script_name, input_name, input_lines, *arguments):
        Path(input_name).write_text("\n".join(input_lines), encoding="utf-8")
        monkeypatch.setattr(sys, "argv", [script_name, input_name, *arguments])
        runpy.run_path(str(EXAMPLES_DIRECTORY / script_name), run_name="__main__")
        return capsys.readouterr().out

    return run_script


def test_korean_reviews_explains_predictions_and_saves_models(run_example):
    rng = random.Random(0)
    words_by_label = [
        ["지루했다", "최악", "재미없다", "아깝다"],
        ["최고였다", "재밌다", "좋았다", "감동"],
    ]
    neutral_words = ["배우들", "연기가", "정말", "내용이", "너무", "영화", "음악", "결말"]
    lines = ["id\tdocument\tlabel"]
    for index in range(400):
        label = index % 2
        words = rng.choices(neutral_words, k=4) + rng.choices(words_by_label[label], k=2)
        lines.append(f"{index}\t{' '.join(words)}\t{label}")
    output = run_example("korean_reviews.py", "reviews.tsv", lines)

    assert re.search("최고였다 -> 1: .*최고였다", output)
    assert re.search("지루했다 -> 0: .*지루했다", output)
    assert "영화 리뷰" in Path("review-map.html").read_text(encoding="utf-8")
    assert "재밌다" in Vectors.load("review-vectors.safetensors")
    assert list(Classifier.load("review-classifier.safetensors").predict(["감동"])) == ["1"]


def test_from_gensim_saves_vectors_that_gensim_loads(run_example):
    rng = random.Random(0)
    topics = ["The king queen crown throne a palace", "guitar drum piano song wrote band"]
    lines = [" ".join(rng.choices(topics[index % 2].split(), k=8)) + "." for index in range(600)]
    output = run_example("from_gensim.py", "corpus.txt", [*lines, *["New York"] * 10], "king")

    assert "True" in output.splitlines()
    vectors = KeyedVectors.load_word2vec_format("vectors.bin", binary=True)
    assert "new_york" in vectors
    assert set(dict(vectors.most_similar("king", topn=3))) <= set(topics[0].lower().split())


def test_recommend_items_outperforms_popularity_baseline(run_example):
    """Each customer buys from only one of 20 categories of 10 items."""
    rng = random.Random(0)
    rows = [
        f"{customer},SKU-{customer % 20}.{item}"
        for customer in range(600)
        for item in rng.sample(range(10), 2 + customer % 7)
    ]
    lines = ["customer,item", *rows, "600,SKU-0.0"]
    output = run_example("recommend_items.py", "orders.csv", lines)

    neighbor_hit_rate, baseline_hit_rate = map(float, re.findall(r"([\d.]+)%", output))
    assert neighbor_hit_rate > 90 > 20 > baseline_hit_rate
    neighbors = dict(Vectors.load("items.safetensors").most_similar("SKU-7.3", topn=5))
    assert all(item.startswith("SKU-7.") for item in neighbors)
