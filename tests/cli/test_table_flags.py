"""The flags that override table detection in refine, align and eval."""

import json

import numpy as np
import pytest

from natmal import Vectors

WORDS = ["cat", "dog", "sofa", "couch", "car", "bus", "source", "target"]
PAIRS = [("cat", "dog"), ("sofa", "couch"), ("car", "bus"), ("dog", "bus")]


def format_rows(rows, delimiter):
    return "".join(delimiter.join(map(str, row)) + "\n" for row in rows)


def format_nested_json(rows):
    records = [dict(zip(["word1", "word2", "score"], row, strict=False)) for row in rows]
    return json.dumps({"train": records, "test": records[:3]})


@pytest.fixture(params=["refine", "align", "eval"])
def count_pairs(request, cli, tmp_path):
    """Return a function that runs a command on a table, and returns the number of pairs read."""
    model_path, output_path = tmp_path / "model.safetensors", tmp_path / "output.safetensors"
    Vectors(WORDS, np.random.default_rng(0).normal(size=(len(WORDS), 2))).save(model_path)

    def run_command(pairs, format_table, *flags, suffix=".txt"):
        path = tmp_path / f"table{suffix}"
        if request.param == "eval":
            path.write_text(format_table([(*pair, i + 0.5) for i, pair in enumerate(pairs)]))
            return cli("eval", model_path, path, "--json", *flags).json[0]["total"]
        path.write_text(format_table(pairs))
        flags = ["-o", output_path, "--json", *flags]
        if request.param == "align":
            return cli("align", model_path, model_path, "--pairs", path, *flags).json["pairs"]
        return cli("refine", model_path, "--synonyms", path, *flags).json["synonyms"]["pairs"]

    return run_command


def test_delimiter_flag_splits_rows(count_pairs):
    assert count_pairs(PAIRS, lambda rows: format_rows(rows, "=>"), "--delimiter", "=>") == 4


@pytest.mark.parametrize(
    ("first_pair", "flag", "expected_count"),
    [(("cat", "car"), "--header", 4), (("source", "target"), "--no-header", 5)],
)
def test_header_flags_override_detection(count_pairs, first_pair, flag, expected_count):
    pairs = [first_pair, *PAIRS]
    assert count_pairs(pairs, lambda rows: format_rows(rows, ","), flag) == expected_count


@pytest.mark.parametrize(("key", "expected_count"), [("train", 4), ("test", 3)])
def test_records_path_flag_selects_nested_records(count_pairs, key, expected_count):
    flags = "--records-path", key
    assert count_pairs(PAIRS, format_nested_json, *flags, suffix=".json") == expected_count
