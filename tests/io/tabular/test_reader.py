import bz2
import csv
import io
import json
import sys

import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from natmal.errors import InputError, MissingExtraError
from natmal.io.inputs import open_inputs
from natmal.io.tabular import delimited, json_records
from natmal.io.tabular.columns import ColumnSelector
from natmal.io.tabular.parameters import TableParameters
from natmal.io.tabular.reader import read_file
from natmal.io.tabular.records import read_frame
from natmal.utils.diagnostics import RateLimitedLogger

TEXTS = ["the kettle boils fast", "a flimsy old lamp", "warm and dry boots", "it came in pieces"]
ROWS = [[text, label] for text, label in zip(TEXTS, ["pos", "neg"] * 2, strict=True)]
RECORDS = [{"text": text, "label": label} for text, label in ROWS]


def read_table(path, **parameters):
    """Return the column names and the rows of the only table in `path`."""
    schema = ColumnSelector([]).create_schema(is_labeled=True)
    for file in open_inputs(path):
        (table,) = read_file(
            file, schema, TableParameters(**parameters), RateLimitedLogger()
        ).tables
        rows = [list(cells) for _, cells in table]
        return table.columns, rows
    raise AssertionError(path)


def format_csv(rows, **dialect):
    csv.writer(text := io.StringIO(), **dialect).writerows(rows)
    return text.getvalue()


def format_xlsx(workbook):
    workbook.save(stream := io.BytesIO())
    return stream.getvalue()


def create_workbook(rows):
    workbook = openpyxl.Workbook()
    for row in rows:
        workbook.active.append(row)
    return workbook


WRITERS = {
    "comma.csv": lambda frame, path: frame.to_csv(path, index=False),
    "semicolon.csv": lambda frame, path: frame.to_csv(path, sep=";", index=False),
    "quoted.csv": lambda frame, path: frame.to_csv(path, index=False, quoting=csv.QUOTE_ALL),
    "tab.tsv.gz": lambda frame, path: frame.to_csv(path, sep="\t", index=False),
    "pipe.csv": lambda frame, path: frame.to_csv(path, sep="|", index=False, encoding="utf-16"),
    "lines.jsonl": lambda frame, path: frame.to_json(path, orient="records", lines=True),
    "table.json": lambda frame, path: frame.to_json(path, orient="table", index=False),
    "data.xlsx": lambda frame, path: frame.to_excel(path, index=False),
    "data.parquet": lambda frame, path: frame.to_parquet(path),
    **{
        f"{orient}.json": lambda frame, path, orient=orient: frame.to_json(path, orient=orient)
        for orient in ("records", "split", "index", "columns")
    },
}
CELLS = st.text('ab가 ,;|\t"\n\\{', max_size=12).map("x{}y".format)


@pytest.mark.parametrize("name", WRITERS)
@given(
    rows=st.lists(st.tuples(st.sampled_from(["1", "22"]), CELLS, CELLS), min_size=1, max_size=5),
    columns=st.sampled_from([["id", "text"], ["text", "label"], ["id", "text", "label"]]),
)
def test_read_file_returns_what_standard_writers_wrote(tmp_path_factory, name, rows, columns):
    frame = pd.DataFrame(rows, columns=["id", "text", "label"])[columns]
    WRITERS[name](frame, path := tmp_path_factory.getbasetemp() / name)
    encoding = "utf-16" if name == "pipe.csv" else "utf-8"  # random letters defeat detection
    assert read_table(path, encoding=encoding) == (columns, frame.to_numpy().tolist())


@pytest.mark.parametrize(
    "convert",
    [pd.DataFrame, pl.DataFrame, pl.LazyFrame, pa.Table.from_pylist, pa.RecordBatch.from_pylist],
)
def test_read_frame_accepts_each_library(convert):
    table = read_frame(convert(RECORDS))
    assert (table.columns, [cells for _, cells in table]) == (["text", "label"], ROWS)


def test_parquet_without_extra_names_it(tmp_path, monkeypatch):
    pd.DataFrame(RECORDS).to_parquet(tmp_path / "a.parquet")
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    with pytest.raises(MissingExtraError, match=r"natmal\[parquet\]"):
        read_table(tmp_path / "a.parquet")


def test_truncated_parquet_is_rejected(write_file):
    with pytest.raises(InputError, match="Parquet"):
        read_table(write_file(pd.DataFrame(RECORDS).to_parquet()[:-9], "a.parquet"))


@pytest.mark.parametrize("orient", ["split", "index", "columns"])
def test_json_keeps_named_index_as_column(write_file, orient):
    content = pd.DataFrame(RECORDS, index=list("wxyz")).to_json(orient=orient)
    expected_rows = [[key, *row] for key, row in zip("wxyz", ROWS, strict=True)]
    assert read_table(write_file(content, "a.json")) == (["index", "text", "label"], expected_rows)


def test_json_values_orientation_is_table(write_file):
    content = pd.DataFrame(RECORDS).to_json(orient="values")
    assert read_table(write_file(content, "a.json")) == (["", ""], ROWS)


@pytest.mark.parametrize(
    "split", [RECORDS, dict(enumerate(RECORDS)), pd.DataFrame(RECORDS).to_dict("list")]
)
def test_json_splits_need_records_path(write_file, split):
    path = write_file(json.dumps({"data": {"train": split, "test": split}}), "a.json")
    with pytest.raises(InputError, match=r'--records-path.*"data\.train", "data\.test"'):
        read_table(path)
    assert read_table(path, records_path="data.train") == (["text", "label"], ROWS)
    with pytest.raises(InputError, match=r'no key "dev".*"data\.train"'):
        read_table(path, records_path="dev")


def test_records_path_follows_lists_and_lines(write_file):
    line = json.dumps({"pages": [{"items": RECORDS[:1]}, {"items": RECORDS[1:]}]})
    path = write_file(f"{line}\n{line}\n", "a.jsonl")
    assert read_table(path, records_path="pages.items")[1] == ROWS * 2


def test_json_keys_that_differ_slightly_stay_separate(write_file):
    path = write_file('{"_id": "a", "id": 1, "ID": 2}\n{"id": 3}\n', "a.jsonl")
    assert read_table(path) == (["_id", "id", "ID"], [["a", "1", "2"], [None, "3", None]])


def test_json_document_over_limit_is_rejected(write_file, monkeypatch):
    monkeypatch.setattr(json_records, "MAX_ROW_CHARACTERS", 1 << 19)
    with pytest.raises(InputError, match="JSON Lines"):
        read_table(write_file(bz2.compress(b"[" + b"\n" * (1 << 20) + b"]"), "a.json.bz2"))


@pytest.mark.parametrize(
    ("first_row", "other_cells", "is_header"),
    [
        (["r-a", "Great"], ["r-b", "r-c", "r-d", "r-e"], False),
        (["17", "Great"], ["1", "2", "3", "4"], False),
        (["pos", "Great"], ["pos", "neg", "pos", "neg"], False),
        (["v1", "v2"], ["pos", "neg", "pos", "neg"], True),
        (["stars", "words"], ["1", "2", "3", "4"], True),
        (["key", "words"], ["r-b", "r-c", "r-d", "r-e"], True),
    ],
)
def test_first_row_is_header_only_on_evidence(write_file, first_row, other_cells, is_header):
    rows = [first_row, *map(list, zip(other_cells, TEXTS, strict=True))]
    path = write_file(format_csv(rows), "a.csv")
    assert read_table(path)[1] == rows[is_header:]
    assert read_table(path, header=not is_header)[1] == rows[not is_header :]


def test_ambiguous_first_row_names_both_flags(write_file):
    rows = [["ann", "Great"], *zip(["bob", "cyd", "dee", "eve"], TEXTS, strict=True)]
    with pytest.raises(InputError, match=r"line 1: 'ann, Great'.*--header or --no-header"):
        read_table(write_file(format_csv(rows), "a.csv"))


def test_incomplete_first_record_is_no_title(write_file):
    path = write_file(format_csv([["a text without label"], *ROWS]), "a.csv")
    assert read_table(path)[1] == [["a text without label", None], *ROWS]


@pytest.mark.parametrize("delimiter", [" ", "|", ",", "\t", "::"])
@pytest.mark.parametrize("order", [1, -1])
def test_extra_delimiters_belong_to_text(write_file, delimiter, order):
    rows = [row[::order] for row in [*ROWS * 2, [f"size S{delimiter}M is small", "neg"]]]
    path = write_file("\n".join(map(delimiter.join, rows)))
    assert read_table(path, delimiter=delimiter)[1] == rows


@pytest.mark.parametrize("delimiter", ",;\t")
@pytest.mark.parametrize("repeat_count", [0, 100])
def test_two_stray_quotes_merge_no_rows(write_file, delimiter, repeat_count):
    rows = [*ROWS, ['"Great he said', "pos"], *ROWS * repeat_count, ['it is 15"', "neg"], *ROWS]
    path = write_file("\n".join(map(delimiter.join, [["text", "label"], *rows])), "a.csv")
    assert read_table(path)[1] == rows


def test_stray_quotes_without_labels_name_both_lines(write_file):
    lines = ["title,text", 'a b,"opens', *(f"t {n},some text {n}" for n in range(20)), 'c d,ends"']
    path = write_file("\n".join(lines), "a.csv")
    with pytest.raises(InputError, match=r"lines 2 and 23 .*--delimiter"):
        read_table(path)
    assert len(read_table(path, delimiter=",")[1]) == 1


def test_search_for_closing_quote_is_bounded(monkeypatch):
    monkeypatch.setattr(delimited, "MAX_MULTILINE_CHARACTERS", 100)
    lines = iter(['"open,1', *["plain,0"] * 1000])
    rows = iter(delimited.DelimitedReader("a.csv", lines, delimited.CsvDialect(",", 2)))
    assert next(rows) == (1, ['"open', "1"])
    assert len(list(lines)) > 980


def test_csv_field_size_limit_is_restored(write_file):
    limit = csv.field_size_limit()
    read_table(write_file(format_csv([["text", "label"], ["a," * limit, "x"]]), "a.csv"))
    assert csv.field_size_limit() == limit


def test_table_inside_prose_is_plain_text(read_lines, write_file):
    table = [f"{n}\tRed Owls {n}\t9{n}" for n in range(30)]
    lines = [
        "Here are the results of the quiz.",
        "Rank\tTeam\tPoints",
        *table,
        "See you next year.",
    ]
    assert read_lines(write_file("\n".join(lines))) == read_lines(lines)


def test_fasttext_labels_are_not_corpus_tokens(read_lines, write_file):
    content = "".join(f"__label__{label} __label__x {text}\n" for text, label in ROWS)
    assert read_lines(write_file(content)) == TEXTS


def test_text_columns_are_joined(read_lines):
    frame = pl.DataFrame({"title": ["Hot", None], "body": ["tea", "ice"]})
    assert read_lines(frame, text_column=["title", 2]) == ["hot tea", "ice"]


def test_merged_cell_applies_to_each_of_its_rows(write_file):
    workbook = create_workbook([["Export"], ["text", "label"], ["a b", "pos"], ["c d"], ["e f"]])
    workbook.active.merge_cells("A1:B1")
    workbook.active.merge_cells("B3:B4")
    rows = read_table(write_file(format_xlsx(workbook), "a.xlsx"))[1]
    assert rows == [["a b", "pos"], ["c d", "pos"], ["e f", ""]]


def test_workbook_column_numbers_count_from_a(read_lines, write_file):
    workbook = create_workbook([None, None, *row] for row in ROWS)
    assert read_lines(write_file(format_xlsx(workbook), "a.xlsx"), text_column=3) == TEXTS


def test_workbook_time_out_of_range_names_row(write_file):
    workbook = create_workbook([["text", "time"], ["a b", 1e10]])
    workbook.active["B2"].number_format = "[h]:mm:ss"
    with pytest.raises(InputError, match=r"row 2 .* out of range"):
        read_table(write_file(format_xlsx(workbook), "a.xlsx"))


def test_workbook_rejects_far_value_but_not_far_format(write_file):
    workbook = create_workbook([["text", "label"], *ROWS])
    workbook.active["CP1048576"].number_format = "0.00"
    assert read_table(write_file(format_xlsx(workbook), "a.xlsx"))[1] == ROWS
    workbook.active["CP1048576"] = "stray"
    with pytest.raises(InputError, match="column CP and row 1,048,576"):
        read_table(write_file(format_xlsx(workbook), "a.xlsx"))


@pytest.mark.parametrize(
    "names", [["Customer message text", "Assigned team"], ["v2", "v1"], ["문의내용", "유형"]]
)
def test_unknown_header_is_detected_by_contrast(write_file, names):
    rows = [[f"{text} today and tomorrow", f"card_{label}"] for text, label in ROWS]
    assert read_table(write_file(format_csv([names, *rows]), "a.csv")) == (names, rows)


def test_header_with_unnamed_last_column_is_detected(write_file):
    rows = [[*row, str(number)] for number, row in enumerate(ROWS)]
    assert read_table(write_file(format_csv([["v2", "v1", ""], *rows]), "a.csv"))[1] == rows


def test_header_name_may_recur_as_text(write_file):
    rows = [*ROWS, ["text", "pos"]]
    assert read_table(write_file(format_csv([["text", "label"], *rows]), "a.csv"))[1] == rows


def test_first_record_may_contain_column_name(write_file):
    rows = [["r-a", "review", "pos", "u-a"], *([f"r{n}", *ROWS[n], f"u{n}"] for n in range(4))]
    assert read_table(write_file(format_csv(rows), "a.csv"))[1] == rows


@pytest.mark.parametrize("odd_row", [["no label"], ["an empty label", ""]])
def test_stray_quotes_around_incomplete_rows_merge_no_rows(write_file, odd_row):
    rows = [["text", "label"], *ROWS, ['"opens', "pos"], *ROWS * 9, odd_row, ['ends"', "neg"]]
    rows = [["id", *rows[0]], *([str(n), *row] for n, row in enumerate(rows[1:]))]
    assert len(read_table(write_file("\n".join(map(",".join, rows)), "a.csv"))[1]) == len(rows) - 1


def test_stray_quotes_in_tsv_of_texts_merge_no_rows(write_file):
    rows = [["a b", '"it opens'], ["c d", "goes on"], ["e f", 'and ends"']]
    path = write_file("\n".join(map("\t".join, [["title", "text"], *rows])), "a.tsv")
    assert read_table(path)[1] == rows


def test_prose_above_table_is_not_title(read_lines, write_file):
    lines = ["We met on Monday at noon.", "The scores are listed below.", "id,title"]
    lines += [f"{number},{text}" for number, text in enumerate(TEXTS)]
    assert read_lines(write_file("\n".join(lines))) == read_lines(lines)


@pytest.mark.parametrize("template", ["{text}|very {label}", "2024-01-02 10:0{n},{text}"])
def test_end_column_of_labels_or_times_indicates_table(read_lines, write_file, template):
    lines = [template.format(text=t, label=y, n=n % 9) for n, (t, y) in enumerate(ROWS * 5)]
    assert read_lines(write_file("\n".join(lines)), text_column=1 + ("," in template)) == TEXTS * 5


def test_list_of_examples_gives_row_for_each_text(read_lines, write_file):
    intents = [{"tag": "a", "patterns": ["안녕", "하이"]}, {"tag": "a", "patterns": ["잘가"]}]
    assert read_lines(write_file(json.dumps(intents), "a.json")) == ["안녕", "하이", "잘가"]


def test_read_frame_accepts_duplicate_pandas_columns():
    table = read_frame(pd.DataFrame([[1, 2, "a b"]], columns=["id", "id", "text"]))
    assert table.get_sample(table.find_column("text")) == ["a b"]
