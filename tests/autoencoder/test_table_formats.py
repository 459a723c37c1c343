"""Table formats and reading parameters, from `autoencoder train` to a later `encode`."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from natmal import Autoencoder, Vectors
from natmal.datasets.numeric_options import NumericDataParameters, ReadOptions
from natmal.datasets.numeric_reader import read_dataset
from natmal.errors import InputError, NatmalWarning
from natmal.io import container

VALUES = np.random.default_rng(0).normal(size=(20, 4)).round(3)
IDS = [f"k{index}" for index in range(20)]
LABELS = ["oak", "elm"] * 10
FEATURES = pd.DataFrame(VALUES, columns=list("abcd"))
FRAME = FEATURES.assign(id=IDS, label=LABELS)
LIST_FRAME = pd.DataFrame({"id": IDS, "embedding": VALUES.tolist(), "label": LABELS})


@pytest.fixture(autouse=True)
def change_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read_data(data, labels=None, **parameters):
    return read_dataset(data, labels, ReadOptions(NumericDataParameters(**parameters)), 64)


def train_and_reload(data, **parameters):
    Autoencoder(epochs=1, hidden=16, threads=1, **parameters).fit(data).save("model")
    return Autoencoder.load("model", threads=1)


def assert_matches_frame(dataset):
    np.testing.assert_allclose(dataset.values, VALUES)
    assert (dataset.ids, dataset.labels) == (IDS, LABELS)


@pytest.mark.parametrize("frame", [FRAME, LIST_FRAME], ids=["scalars", "lists"])
@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas, pa.Table.from_pandas])
def test_read_dataset_accepts_data_frames(frame, convert):
    assert_matches_frame(read_data(convert(frame)))


@pytest.mark.parametrize("frame", [FRAME, LIST_FRAME], ids=["scalars", "lists"])
def test_read_dataset_accepts_parquet_and_json_lines(frame):
    frame.to_parquet("data.parquet")
    frame.to_json("data.jsonl", orient="records", lines=True)
    assert_matches_frame(read_data("data.parquet"))
    assert_matches_frame(read_data("data.jsonl"))


@pytest.mark.filterwarnings("ignore:Excluded 1 column")
@pytest.mark.parametrize("orient", ["records", "columns", "index", "split", "table", "values"])
def test_read_dataset_accepts_pandas_json(orient):
    FRAME.to_json("data.json", orient=orient)
    assert_matches_frame(read_data("data.json"))


def test_read_dataset_takes_parquet_index_as_ids():
    FEATURES.iloc[[3, 1, 7]].to_parquet("data.parquet")
    dataset = read_data("data.parquet")
    assert (dataset.ids, dataset.values.tolist()) == (["3", "1", "7"], VALUES[[3, 1, 7]].tolist())


def test_read_dataset_rejects_lists_of_different_lengths():
    frame = pd.DataFrame({"embedding": [[1.0, 2.0], [3.0]]})
    frame.to_parquet("data.parquet")
    with pytest.raises(InputError, match='line 2, column "embedding": expected 2 numbers'):
        read_data("data.parquet")
    with pytest.raises(InputError, match='column "embedding"'):
        read_data(frame)


def test_read_dataset_excludes_frame_column_of_ragged_lists():
    with pytest.warns(NatmalWarning, match='"nested"'):
        assert_matches_frame(read_data(FRAME.assign(nested=[[[1], [1, 2]]] * 20)))


def test_read_dataset_warns_of_late_json_key(tmp_path):
    records = [{"a": index % 7, "b": 0.5} for index in range(250)] + [{"a": 1, "b": 2, "c": 3}]
    (tmp_path / "data.json").write_text(json.dumps(records))
    with pytest.warns(NatmalWarning, match='keys "c"'):
        assert read_data("data.json").values.shape == (251, 2)


def test_read_dataset_detects_years_as_header_only_above_fractions():
    FEATURES.set_axis(range(2001, 2005), axis=1).to_csv("years.csv", index=False)
    np.savetxt("integers.csv", np.arange(80).reshape(20, 4) + 5, "%d", ",")
    assert read_data("years.csv").values.tolist() == VALUES.tolist()
    assert len(read_data("years.csv", header=False)) == 21
    assert len(read_data("integers.csv")) == 20


@pytest.mark.parametrize("parameters", [{"header": True}, {"records_path": "rows"}])
def test_table_parameters_do_not_apply_to_label_file(tmp_path, parameters):
    (tmp_path / "data.json").write_text(json.dumps({"rows": FEATURES.to_dict("records")}))
    (tmp_path / "labels.txt").write_text("\n".join(LABELS))
    assert read_data("data.json", "labels.txt", **parameters).labels == LABELS


def test_label_column_selects_column_of_label_file():
    pd.DataFrame({"species": LABELS, "site": "x"}).to_csv("labels.csv", index=False)
    assert read_data(VALUES, "labels.csv", label_column="species").labels == LABELS


@pytest.mark.parametrize(
    ("content", "flags", "feature_count"),
    [
        (FRAME.to_csv(index=False, sep="@"), "--delimiter @", 4),
        (FEATURES.to_csv(index=False, header=["7", "3.5", "9", "1"]), "--header", 4),
        (FEATURES.set_axis(range(4), axis=1)[1:].to_csv(index=False), "--no-header", 4),
        (json.dumps({"a": [{"x": 1}], "b": FRAME.to_dict("records")}), "--records-path b", 4),
        (FEATURES.to_csv(index=False, header=False), "--ignore-columns 2", 3),
        (FEATURES.to_csv(index=False, header=False), "--id-column 1", 3),
    ],
    ids=["delimiter", "header", "no_header", "records_path", "ignore_columns", "id_column"],
)
def test_encode_repeats_reading_flags_of_train(cli, tmp_path, content, flags, feature_count):
    (tmp_path / "data").write_text(content)
    arguments = f"autoencoder train data -o model --epochs 1 --threads 1 --json {flags}"
    summary = cli(*arguments.split()).json
    assert (summary["items"], summary["shape"]) == (20, [feature_count])
    assert cli("autoencoder", "encode", "model", "data", "-o", "out.vec").status == 0
    assert len(Vectors.load("out.vec").words) == 20


def test_encode_accepts_other_formats_than_training_file():
    FRAME.to_csv("data.txt", index=False, sep="@")
    FRAME.to_csv("data.csv", index=False)
    FRAME.to_csv("headerless.csv", index=False, header=False)
    model = train_and_reload("data.txt", delimiter="@", header=True, ignore_columns="b")
    expected = model.encode(VALUES[:, [0, 2, 3]]).matrix
    for data in ("data.csv", "headerless.csv", FRAME):
        np.testing.assert_allclose(model.encode(data).matrix, expected, atol=1e-6)


@pytest.mark.parametrize(
    ("labels", "parameter", "classes"),
    [
        (["Oak", "oak", "elm", "elm"], "exact_labels", ["Oak", "elm", "oak"]),
        (["Oak", "oak", "elm", "elm"], "merge_labels", ["Oak", "elm"]),
        (["1", "1.0", "2", "2"], "exact_labels", ["1", "1.0", "2"]),
        (["1", "None", "2", "2"], "exact_labels", ["1", "2", "None"]),
    ],
)
def test_cvae_repeats_label_rule_of_training(labels, parameter, classes):
    FEATURES.assign(label=labels * 5).to_csv("data.csv", index=False)
    model = train_and_reload("data.csv", kind="cvae", **{parameter: True})
    assert model.classes == classes
    assert model.fitted.broadcast_labels(classes, len(classes)).tolist() == [*range(len(classes))]
    if parameter == "exact_labels":
        assert model.encode_with_labels("data.csv")[1] == labels * 5
    else:
        assert model.encode_with_labels("data.csv")[1] == ["Oak", "Oak", "elm", "elm"] * 5


@pytest.mark.parametrize("labels", [["Oak", "oak"], ["1", "None"], ["a|b", "a"]])
def test_ambiguous_labels_are_rejected_only_by_cvae(labels):
    FEATURES.assign(label=labels * 10).to_csv("data.csv", index=False)
    assert train_and_reload("data.csv").encode_with_labels("data.csv")[1] == labels * 10
    with pytest.raises(InputError, match="--exact-labels"):
        train_and_reload("data.csv", kind="cvae")


def test_save_writes_exact_reading_keys():
    train_and_reload(FRAME, id_column=np.int64(5), ignore_columns="b")
    assert container.load("model", "autoencoder", 1, "").metadata["reading"] == {
        "overrides": {"id_column": 5, "ignore_columns": "b"},
        "column_roles": ["feature", "ignored", "feature", "feature", "id", "label"],
    }
