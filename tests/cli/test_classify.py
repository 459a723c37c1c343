import csv
import io
import subprocess
import sys

import pytest

from natmal import Classifier

TABLE = """id,words,mood
1,a warm film,Good
2,warm and funny,good
3,정말 좋다,good
4,a dull film,bad
5,dull and long,bad
6,정말 싫다,bad
"""
TRAIN_KEYS = {"rows", "classes", "seconds", "held_out"}
REPORT_KEYS = {
    "accuracy",
    "macro_f1",
    "rows",
    "unlabelled_rows",
    "unseen_label_rows",
    "classes",
    "labels",
    "confusion",
}
PREDICTION_KEYS = {"label", "probability"}


@pytest.fixture
def write_file(tmp_path):
    def write_text(name, text):
        (path := tmp_path / name).parent.mkdir(exist_ok=True)
        path.write_text(text, encoding="utf-8")
        return path

    return write_text


@pytest.fixture
def model_path(write_file, tmp_path):
    Classifier().fit(write_file("train.csv", TABLE)).save(tmp_path / "model")
    return tmp_path / "model"


@pytest.fixture
def run_predict(cli, model_path):
    return lambda *args: cli("classify", "predict", model_path, *args)


def parse_labels(result):
    assert result.status == 0, result.err
    return [line.split("\t")[0] for line in result.out.splitlines()]


@pytest.mark.parametrize("model", ["linear", "nb"])
def test_train_reports_held_out_accuracy_unless_no_holdout(cli, write_file, tmp_path, model):
    args = "classify", "train", "--model", model, write_file("a.csv", TABLE), "-o", tmp_path / "m"
    result = cli(*args, "--json")
    assert (result.json["rows"], result.json["classes"]) == (6, ["bad", "good"])
    assert f"Accuracy on 6 held-out rows: {result.json['held_out']['accuracy']:.1%}" in result.err
    result = cli(*args, "--no-holdout")
    assert (result.status, result.out, "held-out" in result.err) == (0, "", False)


def test_train_prints_exact_json_keys(cli, write_file, tmp_path):
    args = "classify", "train", write_file("a.csv", TABLE), "-o", tmp_path / "m", "--json"
    summary = cli(*args).json
    assert (summary.keys(), summary["held_out"].keys()) == (TRAIN_KEYS, REPORT_KEYS)
    assert summary["held_out"]["classes"][0].keys() == {
        "label",
        "precision",
        "recall",
        "f1",
        "rows",
    }
    summary = cli(*args, "--no-holdout").json
    assert (summary.keys(), summary["held_out"]) == (TRAIN_KEYS, None)
    summary = cli(*args, "--model", "gru", "--epochs", 1).json
    assert (summary.keys(), summary["losses"].keys()) == (TRAIN_KEYS | {"losses"}, {"training"})


def test_train_rejects_id_labels_and_input_as_output(cli, write_file, tmp_path):
    data_path = write_file("a.csv", TABLE)
    result = cli("classify", "train", data_path, "-o", tmp_path / "m", "--label-column", "id")
    assert (result.status, "look like ids" in result.err) == (1, True)
    assert "one of the inputs" in cli("classify", "train", data_path, "-o", data_path).err
    assert [path.name for path in tmp_path.iterdir()] == ["a.csv"]
    assert data_path.read_text(encoding="utf-8") == TABLE


def test_test_prints_metrics_and_counts_unseen_labels_as_errors(cli, write_file, model_path):
    rows = "label,words,mood\nx,warm,GOOD\nx,dull,bad\nx,dull,so-so\nx,long,\n"
    data_path = write_file("b.csv", rows)
    result = cli("classify", "test", model_path, data_path)
    assert [line.split() for line in result.out.splitlines() if line] == [
        ["Accuracy", "66.67%"],
        ["Macro", "F1", "55.56%"],
        ["Rows", "3"],
        ["Label", "Precision", "Recall", "F1", "Rows"],
        ["bad", "50.0%", "100.0%", "66.7%", "1"],
        ["good", "100.0%", "100.0%", "100.0%", "1"],
        ["so-so", "0.0%", "0.0%", "0.0%", "1"],
        ["Label", "\\", "prediction", "bad", "good"],
        ["bad", "1", "0"],
        ["good", "0", "1"],
        ["so-so", "1", "0"],
    ]
    assert "1 row with no label" in result.err
    assert 'never seen in training: "so-so"' in result.err
    report = cli("classify", "test", model_path, data_path, "--json").json
    assert report.keys() == REPORT_KEYS
    assert (report["rows"], report["unlabelled_rows"], report["unseen_label_rows"]) == (3, 1, 1)


def test_test_lists_errors_instead_of_wide_confusion_matrix(cli, write_file, tmp_path):
    words = [f"w{index}" for index in range(30)]
    Classifier(model="nb").fit(words * 2, words * 2).save(tmp_path / "m")
    output = cli("classify", "test", tmp_path / "m", write_file("a.txt", "__label__w1 w2\n")).out
    assert output.split()[-6:] == ["Label", "Prediction", "Rows", "w1", "w2", "1"]


@pytest.mark.parametrize(
    "text",
    [
        "warm\n\n  \ndull\u2028\x0c\ndull",
        "Yes, warm\nWell, warm one\nNo, dull film\nOh, dull one\nAh, so dull\n",
        '{"warm\n\n\n\ndull\n',
        "text\nwarm\n\n\ndull\n",
        "\n\n\n\n\n",
    ],
)
def test_predict_prints_one_prediction_per_line(run_predict, write_file, monkeypatch, text):
    file_result = run_predict(write_file("lines.txt", text))
    stdin = io.TextIOWrapper(io.BufferedReader(io.BytesIO(text.encode())))
    monkeypatch.setattr(sys, "stdin", stdin)
    assert run_predict().out == file_result.out
    assert len(parse_labels(file_result)) == 5


@pytest.mark.parametrize("header", ["", "text\n", "Words\n", "0\n", "Export of May\n\nReview\n"])
def test_predict_keeps_every_row_of_single_column_table(run_predict, write_file, header):
    rows = ["dull", "", '"warm,\nand funny"', '""', "a warm film, this", "a dull film", ""]
    lines = "".join(row.strip('"').replace("\n", " ") + "\n" for row in rows)
    labels = parse_labels(run_predict(write_file("a.csv", header + "\n".join(rows) + "\n")))
    assert labels == parse_labels(run_predict(write_file("a.txt", lines)))
    assert (len(labels), labels[0], labels[2]) == (7, "bad", "good")


def test_predict_json_has_one_item_per_line(run_predict, write_file):
    assert run_predict(write_file("empty.txt", ""), "--json").json == []
    predictions = run_predict(write_file("lines.txt", "warm\n\n싫다\n" * 30_000), "--json").json
    assert (len(predictions), predictions[0].keys()) == (90_000, PREDICTION_KEYS)


def test_predict_json_has_ranked_labels_and_features(run_predict, write_file, model_path):
    path = write_file("lines.txt", "__label__bad warm\n")
    (prediction,) = run_predict(path, "--json", "-k", 5, "--explain").json
    assert [candidate["label"] for candidate in prediction["top"]] == ["good", "bad"]
    expected = Classifier.load(model_path).predict_proba(["warm"])[0, 1]
    assert prediction["probability"] == pytest.approx(expected)
    assert prediction["features"][0]["feature"] == "warm"


def test_predict_prints_exact_json_keys(run_predict, write_file):
    path = write_file("texts/1.txt", "warm\n")
    assert run_predict(path, "--json").json[0].keys() == PREDICTION_KEYS
    (prediction,) = run_predict(path.parent, "--json", "-k", 2, "--explain").json
    assert prediction.keys() == PREDICTION_KEYS | {"top", "features", "file"}
    assert [candidate.keys() for candidate in prediction["top"]] == [PREDICTION_KEYS] * 2
    assert prediction["features"][0].keys() == {"feature", "weight"}


def test_predict_reads_table_rows_unless_plain_text(run_predict, write_file):
    for name in ("a.csv", "a.txt"):
        assert parse_labels(run_predict(write_file(name, TABLE))) == ["good"] * 3 + ["bad"] * 3
    assert len(parse_labels(run_predict(write_file("a.csv", TABLE), "--plain-text"))) == 7


def test_predict_reads_each_file_of_directory_as_one_text(run_predict, write_file):
    paths = write_file("texts/1.txt", "warm\nand funny"), write_file("texts/2.txt", "dull")
    predictions = run_predict(paths[0].parent, "--json").json
    assert [prediction["file"] for prediction in predictions] == list(map(str, paths))
    assert [prediction["label"] for prediction in predictions] == ["good", "bad"]


def test_predict_output_preserves_cells_and_escapes_formulas(run_predict, write_file, tmp_path):
    table = 'n;words;Probability\n-1.5;"=warm;\nfunny";@x\n007;-_- 싫다;\n'
    run_predict(write_file("a.csv", table), "-o", tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_bytes().startswith(b"\xef\xbb\xbf")
    with (tmp_path / "out.csv").open(encoding="utf-8-sig", newline="") as file:
        header, *rows = csv.reader(file)
    assert header == ["n", "words", "Probability", "predicted_label", "new_probability"]
    assert [row[:4] for row in rows] == [
        ["-1.5", "'=warm;\nfunny", "'@x", "good"],
        ["007", "'-_- 싫다", "", "bad"],
    ]


def test_predict_rejects_invalid_output_path(run_predict, write_file, tmp_path):
    path = write_file("a.csv", TABLE)
    assert "one of the inputs" in run_predict(path, "-o", path).err
    assert ".csv or .tsv" in run_predict(path, "-o", tmp_path / "o.xlsx").err


def test_predict_escapes_control_characters_in_labels(cli, write_file, tmp_path):
    Classifier().fit(["warm", "dull"], ["\x1b[2J\n", "b"]).save(tmp_path / "m")
    result = cli("classify", "predict", tmp_path / "m", write_file("a", "warm"))
    assert parse_labels(result) == ["\\x1b[2J\\n"]


def test_predict_streams_stdin_without_importing_sklearn(model_path):
    script = (
        "import sys, natmal.cli.main as m; m.main(sys.argv[1:]); sys.exit('sklearn' in sys.modules)"
    )
    command = [sys.executable, "-c", script, "classify", "predict", model_path]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "encoding": "utf-8"}
    with subprocess.Popen(command, **pipes) as process:
        for text, label in [("좋다", "good"), ("dull", "bad")]:
            print(text, file=process.stdin, flush=True)
            assert process.stdout.readline().startswith(label)
    assert process.returncode == 0


def test_classify_without_valid_subcommand_lists_subcommands(cli):
    assert "predict" in cli("classify").out
    assert "invalid choice: 'fit'" in cli("classify", "fit").err


def test_naive_bayes_and_predict_do_not_import_scipy_sparse(model_path, write_file, tmp_path):
    data_path, output_path = str(write_file("a.csv", TABLE)), str(tmp_path / "nb")
    script = f"""import sys; from natmal.cli.main import main
assert not main(["classify", "train", {data_path!r}, "--model", "nb", "-o", {output_path!r}])
assert not main(["classify", "predict", {str(model_path)!r}, {data_path!r}])
sys.exit("scipy.sparse" in sys.modules)"""
    for _ in range(2):  # the first run may compile kernels, which imports more modules
        process = subprocess.run([sys.executable, "-c", script], capture_output=True)
        if process.returncode == 0:
            break
    assert process.returncode == 0, process.stderr


def test_commands_train_test_and_explain_neural_model(cli, write_file, tmp_path):
    data_path, model_path = write_file("reviews.csv", TABLE), tmp_path / "model"
    initial_path = write_file("initial.vec", "2 2\nwarm 1 0\ndull -1 0\n")
    flags = ["--model", "gru", "--vectors", initial_path, "--max-length", 4, "--threads", 1]
    flags += ["--save-vectors", tmp_path / "learned.vec", "--json"]
    result = cli("classify", "train", data_path, "-o", model_path, *flags)
    assert len(result.json["losses"]["training"]) == result.err.count("Epoch")
    assert "The vectors cover 2 of the 10 distinct words" in result.err
    assert cli("info", tmp_path / "learned.vec", "--json").json["words"] == 10
    report = cli("classify", "test", model_path, data_path, "--device", "cpu", "--json").json
    assert report["accuracy"] == 1
    path = write_file("lines.txt", "dull\n\nwarm warm warm warm warm\n")
    result = cli("classify", "predict", model_path, path, "--explain", "--threads", 1, "--json")
    features = [[reason["feature"] for reason in item["features"]] for item in result.json]
    assert features == [["dull"], [], ["warm"]]
    assert result.err.count("Truncated 1 long text") == 1


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--save-vectors", "learned.vec"], "learns no word vectors"),
        (["--model", "gru", "--save-vectors", "./model"], "name one file"),
        (["--model", "gru", "--vectors", "init.vec", "--save-vectors", "init.vec"], "the inputs"),
    ],
)
def test_train_validates_save_vectors_before_reading(cli, write_file, monkeypatch, flags, message):
    monkeypatch.chdir(write_file("init.vec", "1 1\nwarm 1\n").parent)
    result = cli("classify", "train", write_file("reviews.csv", TABLE), "-o", "model", *flags)
    assert result.status == 1
    assert message in result.err
    assert "Read" not in result.err
