import gzip
import io
import json
import logging
import shutil
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pytest

from natmal import NatmalError, NatmalWarning
from natmal.datasets.labeled_text.batches import iter_batches
from natmal.datasets.labeled_text.examples import read_examples
from natmal.datasets.labeled_text.layout import LabeledTextParameters
from natmal.io.tabular.columns import TrainingLayout

ROWS = [
    ("a warm film", "pos"),
    ("so very dull", "neg"),
    ("정말 좋은 영화", "pos"),
    ("far too long", "neg"),
]


def format_lines(pattern, header=""):
    return header + "".join(pattern.format(*row, n) + "\n" for n, row in enumerate(ROWS))


@pytest.fixture
def read_rows(tmp_path):
    def read_files(files, path_names=(), **parameters):
        for name, content in files.items():
            (path := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        source = [tmp_path / name for name in path_names or [next(iter(files))]]
        examples = read_examples(
            source, None, LabeledTextParameters(**parameters), TrainingLayout()
        )
        return [
            (t.strip(), label)
            for t, label in zip(examples.texts.items, examples.labels, strict=True)
        ]

    return read_files


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", format_lines("{2},{0},{1}", "id,text,label\n")),
        ("a.csv", format_lines("{1};{0}", "Export;\n;\n감정;리뷰\n").encode("cp949")),
        ("a.csv", format_lines("{2},{0},{1}", "no,words,verdict\n")),
        ("a.tsv", format_lines("{1}\t{0}")),
        ("a.txt", format_lines("{2}\t{0}\t{1}", "id\tdocument\tlabel\n").encode("utf-16")),
        ("a.tsv.gz", gzip.compress(format_lines("{0}\t{1}", "Sentence\tCLASS\n").encode())),
        ("a.jsonl", format_lines('{{"text": "{0}", "labels": ["{1}"]}}')),
        ("a.json", json.dumps([{"review": text, "sentiment": label} for text, label in ROWS])),
        ("a.json", pd.DataFrame(ROWS, columns=["text", "label"]).to_json()),
        ("a.train", format_lines("__label__{1} {0}\n")),
        ("a.txt", format_lines("{0} __label__{1}")),
        ("a.tsv", format_lines("__label__{1}\t{0}")),
    ],
    ids=lambda value: value[:12] if isinstance(value, str) else "",
)
def test_layouts_yield_equal_rows(read_rows, name, content):
    assert read_rows({name: content}) == ROWS


def test_workbook_sheet_of_notes_is_skipped(read_rows, tmp_path):
    with pd.ExcelWriter(tmp_path / "a.xlsx") as workbook:
        notes = pd.DataFrame(
            {"About": ["made in early May", "see the next sheet"], "By": ["x", "x"]}
        )
        notes.to_excel(workbook, sheet_name="notes", index=False)
        pd.DataFrame(ROWS, columns=["text", "label"]).to_excel(workbook, sheet_name="data")
    assert read_rows({}, ["a.xlsx"]) == ROWS


def test_class_directories_are_read_from_archive(read_rows, tmp_path):
    files = {f"top/data/{label}/{n}.txt": text for n, (text, label) in enumerate(ROWS)}
    files |= {"top/data/README": "About these files", "top/data/pos/.DS_Store": b"\0\1"}
    assert sorted(read_rows(files, ["top/data"])) == sorted(ROWS)
    shutil.make_archive(tmp_path / "packed", "zip", tmp_path / "top")
    assert sorted(read_rows({}, ["packed.zip"])) == sorted(ROWS)
    shutil.make_archive(tmp_path / "packed", "gztar", tmp_path / "top")
    assert sorted(read_rows({}, ["packed.tar.gz"])) == sorted(ROWS)


def create_class_files(pattern, header="", row="{}\n"):
    return {
        pattern.format(name): header + "".join(row.format(t) for t, label in ROWS if label == name)
        for _, name in ROWS
    }


@pytest.mark.parametrize(
    ("files", "paths"),
    [
        ({f"{label}/{n}.txt": text for n, (text, label) in enumerate(ROWS)}, ["pos", "neg"]),
        (create_class_files("{}.txt", row="{}\n\n"), None),
        (create_class_files("reviews.{}"), None),
        (create_class_files("{}.csv", row='"{}"\n'), None),
        (create_class_files("{}.tsv", "id\ttext\n", "7\t{}\n"), None),
    ],
)
def test_unlabeled_paths_are_classes(read_rows, files, paths):
    assert sorted(read_rows(files, paths or files)) == sorted(ROWS)


@pytest.mark.parametrize(
    ("files", "paths", "message"),
    [
        (
            {"train.csv": format_lines("{0},{1}", "text,label\n"), "test.csv": "text\na\n"},
            None,
            "test.csv",
        ),
        ({"pos/1.txt": "warm", "pos/2.txt": "fun", "neg/3.txt": "dull"}, None, "not clear"),
        ({"pos/1": "warm", "neg/2": "dull", "README": "Hi"}, ["pos", "neg", "README"], "not clear"),
    ],
)
def test_ambiguous_class_paths_are_rejected(read_rows, files, paths, message):
    with pytest.raises(NatmalError, match=message):
        read_rows(files, paths or files)


def test_footer_is_skipped_with_warning(read_rows):
    with pytest.warns(NatmalWarning, match='1 row without column "text", first on line 6'):
        assert (
            read_rows({"a.tsv": format_lines("{1}\t{0}", "label\ttext\n") + "Total: 4\n"}) == ROWS
        )


def test_directory_of_tables_is_concatenated(read_rows):
    table = format_lines("{0},{1}", "text,label\n")
    assert read_rows({"data/a.csv": table, "data/b.csv": table}, ["data"]) == ROWS * 2


def test_label_variants_merge_into_most_frequent(read_rows, caplog):
    caplog.set_level(logging.INFO, "natmal")
    export = '\ufeffExport;;\r\n;;\r\nID;Text;Label\r\n1;"So; so";POS \r\n2;"A\r\nB";pos\r\n'
    export += ";;\r\n3;NA;pos\r\n"
    assert read_rows({"a.csv": export}) == [("So; so", "pos"), ("A\nB", "pos"), ("NA", "pos")]
    assert '"pos", "POS " are one class, "pos"' in caplog.text


@pytest.mark.parametrize(
    ("cells", "labels"),
    [
        (["1", "1", "1.0", "0", "NA", ""], ["1", "1", "1", "0", None, None]),
        (["cv", "cv", "cv.", "ｃｖ", "C++", "C"], ["cv", "cv", "cv", "cv", "C++", "C"]),
        (["NA", "EU", " "], ["NA", "EU", None]),
        (["Sci/Tech", "Yes", "Yes, but late"], ["Sci/Tech", "Yes", "Yes, but late"]),
        (["good", "very good", "very bad"], ["good", "very good", "very bad"]),
        (["1", "2", "1/2"], ["1", "2", "1/2"]),
    ],
)
def test_label_cells_are_canonicalized(read_rows, cells, labels):
    table = "text\tlabel\n" + "".join(f"some words here\t{cell}\n" for cell in cells)
    assert [label for _, label in read_rows({"a.tsv": table})] == labels


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.txt", "__label__pos fine\n\n__label__pos __label__neg both\n"),
        ("a.jsonl", '{"text": "a", "label": ["x"]}\n\n{"text": "b", "label": ["pos", "neg"]}\n'),
        ("a.csv", 'text,label\nfine,pos\nboth,"pos, neg"\ndull,neg\n'),
        ("a.csv", "text,label\nfine,pos\nboth,pos|neg\n"),
        ("a.csv", 'text,label\nfine,pos\nboth,"pos,neg"\n'),
        ("a.csv", 'text,label\nfine,pos\nboth,"[pos, neg]"\ndull,neg\n'),
        ("a.txt", "__label__x fine\n__label__y dull\n__label__pos,__label__neg both\n"),
        ("a.tsv", "text\tlabel\nfine\t['x']\nboth\t['pos', 'neg']\n"),
    ],
)
def test_row_with_several_labels_is_rejected(read_rows, name, content):
    with pytest.raises(NatmalError, match=rf'{name}, line 3 has several labels: "pos", "neg"'):
        read_rows({name: content})


@pytest.mark.parametrize(
    ("files", "parameters", "message"),
    [
        (
            {"a.csv": format_lines("{0},{1}", "text,label\n")},
            {"label_column": "mood"},
            'no column "mood"',
        ),
        ({"a.csv": format_lines("{0},{1}", "text,label\n")}, {"text_column": 3}, 'no column "3"'),
        (
            {"a.csv": format_lines("{0},{1}", "text,label\n")},
            {"label_column": 1, "text_column": 1},
            "both",
        ),
        ({"a.csv": format_lines("{0}", "text\n")}, {}, "no unambiguous label column"),
        (
            {"a.csv": format_lines("{0},{1},x", "text,topic,sentiment\n")},
            {},
            "(?s)label_column.*3. sent",
        ),
        ({"a.txt": format_lines("{0}")}, {}, "no labels in"),
        ({"a.csv": "text,label\n"}, {}, "has no rows"),
        (
            {"d/train/a/1.txt": "x", "d/test/a/1.txt": "y"},
            {"path_names": ["d"]},
            "class is not clear",
        ),
    ],
)
def test_invalid_input_error_names_cause(read_rows, files, parameters, message):
    with pytest.raises(NatmalError, match=message):
        read_rows(files, **parameters)


def test_file_name_may_start_with_tilde(tmp_path, monkeypatch, cli):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "~draft.csv").write_text("text,label\ngood film,up\nbad film,down\n")
    assert cli("classify", "train", "~draft.csv", "--model", "nb", "-o", "m").status == 0


@pytest.mark.parametrize(("count", "variant_count"), [(3, 3), (900, 100)])
def test_frequent_label_variant_is_rejected_at_any_class_size(read_rows, count, variant_count):
    content = "text,label\n" + "a b,mW\n" * count + "c d,MW\n" * variant_count
    with pytest.raises(NatmalError, match="both frequent"):
        read_rows({"a.csv": content})


@pytest.mark.parametrize("template", ["__label__{1} , {0}", "__label__{1},{0}"])
def test_fasttext_prefix_and_comma_are_removed(read_rows, template):
    assert read_rows({"a.txt": format_lines(template)}) == ROWS


def test_labels_may_be_arrow_table():
    texts, labels = map(list, zip(*ROWS, strict=True))
    column = pa.table({"label": labels})
    assert read_examples(texts, column, LabeledTextParameters(), TrainingLayout()).labels == labels


def test_label_cell_is_removed_from_standard_input(monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(b"5\tgood\nbad\t1\n5\na\tb\n")))
    layout = TrainingLayout(delimiter="\t", width=2, labels=["1", "5"])
    (batch,) = iter_batches(Path("-"), LabeledTextParameters(), layout)
    assert batch.texts == ["good", "bad", "5", "a\tb"]
