"""Vectors exported from a data frame."""

import csv

import numpy as np
import pandas as pd
import pytest

from natmal import Vectors
from natmal.errors import InputError

KEY_SETS = {
    "words": ["cat", "dog", "word", "tree", "car"],
    "special": ["word", '"', "a,b", "a;b", "a\tb", "new york", " the", "NA", "1", "서울", "a\nb"],
    "ids": [85123, 71053, 22752, 21730, 5],
}
CSV_OPTIONS = [
    {"sep": "\t"},
    {"sep": ","},
    {"sep": ";"},
    {"sep": "\t", "quoting": csv.QUOTE_NONNUMERIC},
    {"sep": ",", "quoting": csv.QUOTE_ALL, "lineterminator": "\r\n", "encoding": "utf-8-sig"},
    {"sep": ";", "decimal": ",", "compression": "gzip"},
    {"sep": "\t", "decimal": ",", "encoding": "utf-16"},
]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "vectors.csv"


def create_matrix(row_count, dim):
    return np.random.default_rng(0).normal(size=(row_count, dim)).astype(np.float32)


def assert_file_contains(path, keys, matrix, **options):
    vectors = Vectors.load(path, **options)
    assert list(vectors.words) == list(map(str, keys)), path.read_bytes()[:300]
    assert np.array_equal(vectors.matrix, matrix), path.read_bytes()[:300]


@pytest.mark.parametrize("key_set", KEY_SETS)
@pytest.mark.parametrize("options", CSV_OPTIONS, ids=range(len(CSV_OPTIONS)))
@pytest.mark.parametrize("dim", [2, 9])
def test_load_reads_each_to_csv_layout(path, key_set, options, dim):
    keys = KEY_SETS[key_set]
    matrix = create_matrix(len(keys), dim)
    for names in [range(dim), range(1, dim + 1), [f"d{i}" for i in range(dim)], "abcdefghi"[:dim]]:
        frame = pd.DataFrame(matrix, pd.Index(keys, name="word"), list(names))
        layouts = [(frame, True), (frame.reset_index(), True)]
        layouts += [(frame.rename_axis(None), True), (frame.rename_axis(None).reset_index(), True)]
        if key_set != "ids":
            key_last = frame.reset_index(drop=True).assign(word=keys)
            layouts += [(key_last, True), (key_last, False)]
        for layout, has_index in layouts:
            for has_header in [True, False]:
                layout.to_csv(path, header=has_header, index=has_index, **options)
                assert_file_contains(path, keys, matrix)


@pytest.mark.parametrize("delimiter", "\t,; ")
@pytest.mark.parametrize("index_label", [None, False, "word"])
@pytest.mark.parametrize("dtype", [int, float])
def test_load_skips_header_of_integer_labels(path, delimiter, index_label, dtype):
    keys, matrix = KEY_SETS["words"], np.eye(5, 3, dtype=dtype)
    pd.DataFrame(matrix, keys).to_csv(path, sep=delimiter, index_label=index_label)
    assert_file_contains(path, keys, matrix)


@pytest.mark.parametrize("delimiter", "\t,; ")
def test_load_keeps_first_row_of_integers(path, delimiter):
    path.write_text("cat 1 2 3\ndog 4 5 6\n".replace(" ", delimiter))
    assert_file_contains(path, ["cat", "dog"], [[1, 2, 3], [4, 5, 6]])


@pytest.mark.parametrize(
    "content",
    ["word,0.0,1.0,2.0\ncat,1,2,0.5\ndog,3,4,0.5\n", "0.0,cat,1,2,0.5\n1.0,dog,3,4,0.5\n"],
)
def test_load_accepts_float_notation_in_header_and_index(path, content):
    path.write_text(content)
    assert_file_contains(path, ["cat", "dog"], [[1, 2, 0.5], [3, 4, 0.5]])


@pytest.mark.parametrize("has_header", [True, False])
def test_load_ignores_shuffled_index_column(path, has_header):
    keys, matrix = KEY_SETS["words"], create_matrix(5, 3)
    frame = pd.DataFrame(matrix, keys).reset_index().set_axis([7, 3, 9, 0, 4])
    frame.to_csv(path, header=has_header)
    assert_file_contains(path, keys, matrix)


@pytest.mark.parametrize("delimiter", "\t,;")
@pytest.mark.parametrize("convert_row", [np.ndarray.tolist, np.asarray])
@pytest.mark.parametrize("has_index", [True, False])
def test_load_expands_column_of_whole_vectors(path, delimiter, convert_row, has_index):
    keys, matrix = KEY_SETS["words"], np.arange(200).reshape(5, 40) / 8 - 3
    frame = pd.DataFrame({"word": keys, "embedding": list(map(convert_row, matrix))})
    frame.to_csv(path, sep=delimiter, index=has_index)
    assert_file_contains(path, keys, matrix)


@pytest.mark.parametrize("options", [{"sep": "\t", "header": False}, {"sep": ","}])
def test_load_unquotes_keys_beyond_detection_buffer(path, options):
    keys = [*(f"word{index}" for index in range(4000)), '"', 'say "a"', "a\tb", "version 2.0"]
    matrix = create_matrix(len(keys), 30)
    pd.DataFrame(matrix, keys).to_csv(path, **options)
    assert_file_contains(path, keys, matrix)
    assert_file_contains(path, keys[:3000], matrix[:3000], limit=3000)


@pytest.mark.parametrize("header", ["", "word\t0\t1\n"])
def test_load_preserves_quotation_marks_of_unquoted_tsv(path, header):
    keys = ["the", '"', "of", ',"', '"a"']
    path.write_text(header + "".join(f"{key}\t0.5\t0.25\n" for key in keys))
    assert_file_contains(path, keys, [[0.5, 0.25]] * 5)


def test_load_decodes_keys_with_encoding(path):
    pd.DataFrame(np.eye(2), ["서울", "부산"]).to_csv(path, encoding="cp949")
    assert_file_contains(path, ["서울", "부산"], np.eye(2), encoding="cp949")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (",0,1\ncat,0.5,0.5\ndog,,0.5\ncar,0.5,0.5\n", "line 3: 'dog' has ''"),
        ("cat,,\ndog,0.5,0.5\ncar,0.5,0.5\n", "line 1: 'cat' has ''"),
        ("cat\t0.5\t0.5\ndog\t0.5\t\ncar\t0.5\t0.5\n", "line 2: 'dog'"),
        ("cat,0.5,0.5\ndog,inf,0.5\n", "line 2: 'dog' has inf"),
        ("cat,0.5,0.5\ndog,0.5,0.5\ncar,0.5\nbus,0.5,0.5\n", "line 3: expected 3 cells"),
        ("cat,0.5,0.5\ndog,0.5,0.5\ncar,0.5,0.5,0.5\nbus,0.5,0.5\n", "line 3: expected 3 cells"),
        ("cat,0.123456,0.123456\ndog,0.123456,0.12", "truncated in the last number of 'dog'"),
        ("word,pos,0,1\ncat,noun,0.5,0.5\n", r"columns 1 \('word'\) and 2 \('pos'\)"),
        ("word,count,0,1\ncat,7,0.5,0.5\n", r"column 2 \('count'\)"),
        ("4,71,0.5,0.5\n2,93,0.5,0.5\n8,15,0.5,0.5\n", "an index column"),
        ("0,1\n0.5,0.5\n0.25,0.5\n", "no words"),
        (",cat,dog\n0,0.5,0.5\n1,0.25,0.5\n", "transpose the table"),
        ("word,0,1,2\n", "a header row but no vectors"),
        ("0.5,cat,0.5\n0.25,dog,0.5\n", "on either side of the key"),
        ("0.5;0.5\n0.25;0.5\n", "no words"),
        ('a,0.5\nb,0.5\n",0.5\nc,0.5\n",0.5\n', "lines 3 to 5"),
        ('a,0.5\nb,0.5\nc,0.5\n",0.5\nd,0.5\n', "line 4: invalid CSV"),
        ('word,vector\na,"[0.5, 0.5]"\nb,"[0.5, 0.5]"\nc,[0.5]\n', "line 4: 'c' should be"),
    ],
)
def test_load_reports_cause_of_invalid_table(path, content, message):
    path.write_text(content)
    with pytest.raises(InputError, match=message):
        Vectors.load(path)
