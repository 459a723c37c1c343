import csv
import io
import json

import openpyxl
import pandas as pd
import pytest

from natmal.errors import InputError, NatmalWarning

TEXTS = ["Warm, funny; and wise", 'A "must" see', "NA", "Dull.\nI left early", "", "null"]
TOKENS = ["warm funny and wise", "a must see", "na", "dull i left early", "", "null"]
ROWS = [[n + 10, text, ["pos", "neg"][n % 2]] for n, text in enumerate(TEXTS)]


def format_csv(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


def format_xlsx(**sheets):
    workbook, stream = openpyxl.Workbook(), io.BytesIO()
    for title, rows in sheets.items():
        sheet = workbook.create_sheet(title)
        for row in rows:
            sheet.append(row)
    workbook.save(stream)
    return stream.getvalue()


@pytest.mark.parametrize("name", ["data.csv", "data.TSV", "data.txt"])
@pytest.mark.parametrize("delimiter", ",;\t|")
@pytest.mark.parametrize(
    "header_rows",
    [
        [["id", "text", "label"]],
        [["Export"], ["Made by", "someone"], [], ["ID", " Text ", "Label"], ["", "", ""]],
        [["Details", "", "Values"], ["id", "text", "label"]],
        [["", "Opinion", "Mood"]],
        [],
    ],
)
def test_table_yields_only_text_column(read_lines, write_file, name, delimiter, header_rows):
    assert (
        read_lines(write_file(format_csv(header_rows + ROWS, delimiter=delimiter), name)) == TOKENS
    )


@pytest.mark.parametrize(
    ("kind", "text"),
    [
        ("csv", format_csv([["id", "text", "label"], *ROWS])),
        ("tsv", format_csv(ROWS, delimiter="\t")),
        ("json", json.dumps([{"text": text} for text in TEXTS], indent=1) + "\n"),
    ],
    ids=["csv", "tsv", "json"],
)
def test_markdown_fence_is_skipped(read_lines, write_file, kind, text):
    assert read_lines(write_file(f"```{kind}\n{text}```\n", f"data.{kind}")) == TOKENS


def test_selected_column_and_title_rows_are_logged(read_lines, write_file, get_log_text):
    read_lines(write_file(format_csv([["Export"], ["id", "Opinion", "label"], *ROWS]), "a.csv"))
    assert 'column "Opinion"' in get_log_text()
    assert "1 title row" in get_log_text()


@pytest.mark.parametrize("delimiter", ",\t")
@pytest.mark.parametrize("plain_row_count", [0, 300])
def test_stray_quotes_preserve_rows(read_lines, write_file, delimiter, plain_row_count):
    texts = ["a b"] * plain_row_count + [
        '"Opens only',
        "plain",
        'closes only"',
        '"Up" is fun',
        '"last',
    ]
    lines = ["id,document,label", *(f"{n},{text},1" for n, text in enumerate(texts))]
    path = write_file("\n".join(lines).replace(",", delimiter), "ratings.txt")
    assert read_lines(path, tokenizer="space") == texts


def test_late_stray_quote_disables_tsv_quoting(read_lines, write_file):
    texts = ['"Quoted"', *["plain text"] * 300, '"Up" is fun']
    path = write_file(
        "id\ttext\n" + "".join(f"{n}\t{text}\n" for n, text in enumerate(texts)), "a.tsv"
    )
    assert read_lines(path, tokenizer="space") == texts


@pytest.mark.parametrize("row", ['1, "Good, fun" ,pos', r'1,"Good, \"fun\"",pos', "1,Good fun"])
def test_padded_escaped_and_short_rows_are_parsed(read_lines, write_file, row):
    assert read_lines(write_file(f"id,text,label\n{row}\n2,So bad,neg\n", "a.csv")) == [
        "good fun",
        "so bad",
    ]


@pytest.mark.parametrize("header", ["", "text\n", "Opinion\n", "My export\n\nreview\n", "0\n"])
def test_single_column_header_is_optional(read_lines, write_file, header):
    path = write_file(f'{header}Good, really good\n"So, so ""bad"""\nFine by me\n', "a.csv")
    assert read_lines(path) == ["good really good", "so so bad", "fine by me"]


def test_label_equal_to_column_name_is_not_header(read_lines, write_file):
    path = write_file("review\tgood film\nspam\tbuy this now\nreview\ta dull film\n", "a.tsv")
    assert read_lines(path) == ["good film", "buy this now", "a dull film"]


def test_repeated_header_is_skipped(read_lines, write_file):
    assert read_lines(write_file("id,text\n1,a b\n" * 2, "a.csv")) == ["a b", "a b"]


def test_long_multiline_cell_is_one_text(read_lines, write_file):
    path = write_file(format_csv([["id", "text"], [1, "a,\n" * 200_000], [2, "b"]]), "a.csv")
    assert read_lines(path) == [" ".join("a" * 200_000), "b"]


@pytest.mark.parametrize(
    "prose",
    [
        "Well, it rained\nYes, all day\nNo, not at night\nOh, I see\n",
        "\tAn indented line\n\tand one more\n\tand a third\n",
        "milk,eggs\nbread,jam\ntea,milk\nrice,beans\n",
        "Read the title, text, and notes\nThen go home\nAnd sleep well\n",
        "See &lt;Up&gt;\nSee &lt;Jaws&gt;\nSee &lt;Big&gt;\n",
        "Leon has 1,887,703명\nMerida has 1,035,238명\nToluca has 2,170,000명\n",
        "[1] A footnote\n{a} set\n",
        "text\nis a word here\n",
    ],
)
def test_prose_is_not_detected_as_table(read_lines, write_file, prose):
    assert read_lines(write_file(prose)) == read_lines(prose.splitlines())


def test_plain_text_overrides_detection(read_lines, write_file):
    assert read_lines(write_file("id,text\n1,a b\n", "a.csv"), plain_text=True) == [
        "id text",
        "1 a b",
    ]


def test_ambiguous_text_column_requires_parameter(read_lines, write_file):
    path = write_file(
        "id,Question,Answer\n1,Who is it?,It is me\n2,Why not now?,I am busy\n", "a.csv"
    )
    with pytest.raises(InputError, match=r"(?s)--text-column.*2\. Question: Who is.*3\. Answer"):
        read_lines(path)
    for column in ("answer", "3", 3):
        assert read_lines(path, text_column=column) == ["it is me", "i am busy"]
    with pytest.raises(InputError, match=r'(?s)no column "reply".*Answer'):
        read_lines(path, text_column="reply")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "id,label\n1,pos\n2,neg\n3,pos\n", "no unambiguous text column"),
        ("a.csv", "id,text\n", "no rows"),
        ("a.csv", 'id,text\n1,"a\nb"\n2,one, two\n', "line 4: 3 cells"),
        ("a.txt", "id,text\n1,a, b\n2,c, d\n3,e\n", "line 2: 3 cells.*--plain-text"),
        (
            "a.csv",
            "comment,story\nFix this one,It rained\n" + ",It rained all day\n" * 9,
            "no unambiguous text column",
        ),
        ("a.jsonl", '{"text": "a"}\n\n{"text": }\n', "line 3, column 10"),
        ("a.jsonl", "[" * 100_000, "nested too deeply"),
    ],
    ids=range(7),
)
def test_invalid_table_error_names_cause(read_lines, write_file, name, content, message):
    with pytest.raises(InputError, match=message):
        read_lines(write_file(content, name))


def test_text_column_is_rejected_for_prose(read_lines, write_file):
    with pytest.raises(InputError, match="not a table"):
        read_lines(write_file("Just some words\n"), text_column="text")


RECORDS = [{"id": n, "text": text or None, "meta": {"label": label}} for n, text, label in ROWS]


@pytest.mark.parametrize("name", ["a.jsonl", "wiki_00"])
@pytest.mark.parametrize(
    "content",
    [
        "\n\n".join(map(json.dumps, RECORDS)),
        json.dumps(RECORDS),
        json.dumps(RECORDS, indent=2),
        json.dumps({"version": 1, "data": RECORDS}),
        json.dumps({"title": "Our big family chat", "people": [{"name": "Al"}], "log": RECORDS}),
        json.dumps({"response": {"found": 6, "docs": RECORDS}}),
        json.dumps({"text": TEXTS, "meta": {"label": [row[2] for row in ROWS]}}),
    ],
    ids=["lines", "array", "indented", "wrapped", "titled", "nested", "columns"],
)
def test_json_records_are_found_in_each_layout(read_lines, write_file, name, content):
    assert read_lines(write_file(content, name)) == TOKENS
    assert read_lines(write_file(content, name), text_column="meta.label") == ["pos", "neg"] * 3


def test_record_without_text_key_warns(read_lines, write_file):
    path = write_file('{"text": "a b"}\n{"id": 2}\n{"Text": "c d"}\n', "a.jsonl")
    with pytest.warns(NatmalWarning, match='1 row without column "text", first on line 2'):
        assert read_lines(path) == ["a b", "", "c d"]


def test_frames_and_mappings_are_tables(read_lines):
    assert read_lines(pd.DataFrame(ROWS, columns=["id", "opinion", "label"])) == TOKENS
    assert read_lines(iter(RECORDS)) == TOKENS


def test_workbook_yields_sheets_with_text_column(read_lines, write_file, get_log_text):
    offset = [["Export"], [], [None, "id", "text", "label"], *([None, *row] for row in ROWS)]
    workbook = format_xlsx(
        Notes=[["Made from the shop's pages"]], May=offset, June=[["Text"], [1917]]
    )
    assert read_lines(write_file(workbook, "a.xlsx")) == [*TOKENS, "1917"]
    assert 'Skipped sheet "Notes"' in get_log_text()


@pytest.mark.parametrize(
    "article",
    [
        {"text": "It rained today", "replies": [{"text": "And it will rain again tomorrow"}]},
        {"story": "It rained today", "authors": [{"name": "Al"}, {"name": "Bo"}]},
        {"tokens": ["It", "rained", "today"]},
    ],
)
def test_object_with_lists_can_be_one_record(read_lines, write_file, article):
    assert read_lines(write_file(json.dumps(article), "a.json")) == ["it rained today"]


def test_list_of_objects_is_text_candidate(read_lines, write_file):
    turns = [{"role": "user", "content": "Who is it?"}, {"role": "bot", "content": "It is me"}]
    path = write_file(f"{json.dumps({'title': 'A short chat', 'turns': turns})}\n" * 2, "a.jsonl")
    with pytest.raises(InputError, match=r"turns\.content: Who is"):
        read_lines(path)
    assert read_lines(path, text_column="turns.content") == ["who is it it is me"] * 2
    with pytest.raises(InputError, match=r"--records-path.*train.*test"):
        read_lines(write_file(json.dumps({"train": turns * 20, "test": turns}), "b.json"))


@pytest.mark.parametrize("start", ["2024-01-01 12:00:0{}\t", "http://a.org/{}\t", "+{}\t "])
def test_tab_on_every_line_indicates_table(read_lines, write_file, start):
    texts = ["it rained all day", "we all got wet", "the sun came out"]
    assert (
        read_lines(write_file("".join(f"{start.format(n)}{t}\n" for n, t in enumerate(texts))))
        == texts
    )


def test_prose_line_in_headerless_table_is_kept(read_lines, write_file):
    rows = "".join(f"GHOST\tit is hour {n}\n" for n in range(300))
    assert read_lines(write_file(f"{rows}and I must go\n"))[-2:] == [
        "it is hour 299",
        "and i must go",
    ]


def test_numeric_column_name_precedes_column_number(read_lines):
    assert read_lines(pd.DataFrame([["a b", "c d"]]), text_column=1) == ["c d"]
