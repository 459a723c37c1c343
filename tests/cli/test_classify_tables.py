"""`train`, `test` and `predict` read one file in one way, and account for every record."""

import csv
import json
from pathlib import Path

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.metrics import get_scorer

from natmal import Classifier

TEXTS = ["warm and funny film", "dull and long film", "so warm and wise", "so dull and slow"] * 3
LABELS = ["pos", "neg"] * 6
ROWS = list(zip(TEXTS, LABELS, strict=True))


@pytest.fixture
def train_model(cli, tmp_path, monkeypatch):
    """Return a function that writes a file, trains "model" on it and returns the outcome."""
    monkeypatch.chdir(tmp_path)

    def train_on_file(name, content, *flags):
        Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
        return cli("classify", "train", name, "--model", "nb", "-o", "model", "--json", *flags)

    return train_on_file


def format_lines(pattern, header=""):
    return header + "".join(pattern.format(*row, n) + "\n" for n, row in enumerate(ROWS))


def read_copy(cli, name):
    assert cli("classify", "predict", "model", name, "-o", "copy.csv").status == 0
    with Path("copy.csv").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


INTENTS = [{"tag": label, "patterns": TEXTS[n::2]} for n, label in enumerate(LABELS[:2])]
RECORDS = [{"text": text, "label": label} for text, label in ROWS]


@pytest.mark.parametrize(
    ("name", "content", "flags"),
    [
        ("a.txt", format_lines("{1}\t{0}"), []),
        ("a.txt", format_lines("{1} {0}"), ["--delimiter", "space"]),
        ("a.txt", format_lines("{0}^x^{1}"), ["--delimiter", "^", "--label-column", 3]),
        ("a.txt", format_lines("__label__{1}, {0}"), []),
        ("a.csv", format_lines("{1},{0},,,", "v1,v2,,,\n").replace("wise,,", "wise, ok,", 1), []),
        ("a.csv", format_lines("{1},On item {2},{0}"), ["--text-column", 2, "--text-column", 3]),
        ("a.csv", format_lines("{0} 日本,{1}").encode("shift_jis"), ["--encoding", "shift_jis"]),
        (
            "a.json",
            json.dumps({"train": RECORDS, "test": RECORDS[:2]}),
            ["--records-path", "train"],
        ),
        ("a.json", json.dumps({"intents": INTENTS}), []),
        ("a.json", json.dumps([{"title": t, "label": c, "by": [*"abcdef"]} for t, c in ROWS]), []),
    ],
    ids=range(10),
)
def test_model_remembers_how_training_file_was_read(cli, train_model, name, content, flags):
    result = train_model(name, content, *flags).json
    assert (result["rows"], result["classes"]) == (12, ["neg", "pos"])
    report = cli("classify", "test", "model", name, "--json").json
    assert (report["rows"], report["accuracy"]) == (12, 1)
    answers = cli("classify", "predict", "model", name, "--json").json
    assert sorted(answer["label"] for answer in answers) == sorted(LABELS)


@pytest.mark.parametrize("delimiter", "\t, ")
def test_predict_keeps_label_out_of_text(cli, train_model, delimiter):
    content = format_lines(delimiter.join(["{1}", "{0} pos neg neg"]))
    assert train_model("a.txt", content, *["--delimiter", " "] * (delimiter == " ")).status == 0
    Path("b.txt").write_text(f"pos{delimiter}a warm one\nneg{delimiter}a warm one\n")
    answers = cli("classify", "predict", "model", "b.txt", "--json").json
    expected = Classifier.load("model").predict_proba(["a warm one"]).max()
    assert [answer["probability"] for answer in answers] == pytest.approx([expected] * 2)


def test_predict_reads_prose_as_lines_despite_training_delimiter(cli, train_model):
    train_model("a.txt", format_lines("{1} {0}"), "--delimiter", " ")
    Path("b.txt").write_text("warm film\ndull film\n")
    assert [row["text"] for row in read_copy(cli, "b.txt")] == ["warm film", "dull film"]


def test_joined_columns_apply_to_file_without_labels(cli, train_model):
    train_model(
        "a.csv", format_lines("{1},On item {2},{0}"), "--text-column", 2, "--text-column", 3
    )
    Path("b.csv").write_text("It is so dull,I saw it\nI saw it,It is so warm\n")
    assert [row["predicted_label"] for row in read_copy(cli, "b.csv")] == ["neg", "pos"]


def test_copy_has_every_key_of_every_record(cli, train_model):
    train_model("a.tsv", format_lines("{0}\t{1}"))
    records = [{"text": "so warm"}] * 5000 + [{"text": "so dull", "meta": {"tags": ["a b", "c"]}}]
    Path("b.jsonl").write_text("\n".join(map(json.dumps, records)))
    first, *_, last = read_copy(cli, "b.jsonl")
    assert (first["meta.tags"], first["predicted_label"]) == ("", "pos")
    assert (json.loads(last["meta.tags"]), last["predicted_label"]) == (["a b", "c"], "neg")


def test_copy_unites_columns_of_several_files(cli, train_model):
    train_model("a.tsv", format_lines("{0}\t{1}"))
    Path("new").mkdir()
    Path("new/1.csv").write_text("id,text\n1,so warm\n")
    Path("new/2.csv").write_text("text,note\nso dull,x\n")
    rows = [[*row.values()][:4] for row in read_copy(cli, "new")]
    assert rows == [["1", "so warm", "", "pos"], ["", "so dull", "x", "neg"]]


def test_exact_labels_are_remembered(cli, train_model):
    content = format_lines("{0},{1}", "text,label\n").replace("pos", "1").replace("neg", "None")
    assert train_model("a.csv", content, "--exact-labels").json["classes"] == ["1", "None"]
    assert cli("classify", "test", "model", "a.csv", "--json").json["rows"] == 12


def test_parallel_files_of_texts_and_labels_are_rejected(train_model):
    Path("y.txt").write_text(format_lines("{1}"))
    assert "line N labels line N" in train_model("x.txt", format_lines("{0} {2}"), "y.txt").err


def test_scikit_learn_scorer_agrees_with_numeric_labels_of_file(tmp_path):
    labels = [str(number) for number in range(1, 11)] * 3
    texts = [f"word{label} here" for label in labels]
    pd.DataFrame({"text": texts, "label": labels}).to_csv(tmp_path / "a.csv", index=False)
    classifier = Classifier(model="nb").fit(tmp_path / "a.csv")
    assert get_scorer("roc_auc_ovr")(classifier, texts, labels) == 1


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.DataFrame, pa.table])
def test_frame_labels_keep_their_type(convert):
    frame = convert({"text": TEXTS, "label": [1, 0] * 6})
    for classifier in (
        Classifier(model="nb").fit(frame),
        Classifier(model="nb").fit(frame["text"], frame["label"]),
    ):
        assert classifier.predict(frame).tolist() == [1, 0] * 6
