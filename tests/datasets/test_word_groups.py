import openpyxl
import pandas as pd
import pytest

from natmal import NatmalError, NatmalWarning, Vectors
from natmal.visualization.selection import resolve_groups

VECTORS = Vectors(["cat", "word", "7", "서울"], [[1], [2], [3], [4]])
EXPECTED = {"cat": "pet", "7": "pet", "서울": "big city"}
ROWS = "cat,pet\n7,pet\n서울,big city\n"


def load_groups(groups):
    return resolve_groups(VECTORS, groups, VECTORS.words)


@pytest.mark.parametrize(
    "groups",
    [
        {"cat": "pet", 7: "pet", "서울": "big city"},
        {"pet": ["cat", 7], "big city": {"서울"}},
        ["pet", None, "pet", "big city"],
        [("cat", "pet"), (7, "pet"), ("서울", "big city"), ("word", None)],
        pd.DataFrame({"group": EXPECTED.values(), "word": EXPECTED.keys()}),
        pd.Series({"서울": "big city", 7: "pet", "word": float("nan"), "cat": "pet"}),
    ],
)
def test_groups_accept_python_containers(groups):
    assert load_groups(groups) == EXPECTED


@pytest.mark.parametrize(
    "content",
    [
        ROWS.encode(),
        f"# From the survey\nName,Type\n{ROWS}".encode(),
        f"Word,Group\n{ROWS}".replace(",", ";").replace("\n", "\r\n").encode("utf-8-sig"),
        f"My groups\n\nword,group\n{ROWS}".replace(",", "\t").encode("utf-16"),
        "group,note,word\npet,x,cat\npet,y,7\nbig city,z,서울\n".encode(),
    ],
)
def test_groups_accept_common_table_layouts(tmp_path, content):
    (path := tmp_path / "groups.txt").write_bytes(content)
    assert load_groups(path) == EXPECTED


def test_groups_accept_workbook(tmp_path):
    workbook = openpyxl.Workbook()
    for row in [("item", "category"), ("cat", "pet"), (7, "pet"), ("서울", "big city")]:
        workbook.active.append(row)
    workbook.save(tmp_path / "groups.xlsx")
    assert load_groups(tmp_path / "groups.xlsx") == EXPECTED


@pytest.mark.parametrize(
    ("content", "groups"),
    [
        ("word,noun\ncat,noun\n", {"word": "noun", "cat": "noun"}),
        ("word,noun\ncat,pet\n7,noun\n", {"word": "noun", "cat": "pet", "7": "noun"}),
        ("cat,pet\n7,1\n", {"cat": "pet", "7": "1"}),
    ],
)
def test_first_record_is_not_header(tmp_path, content, groups):
    (path := tmp_path / "groups.csv").write_text(content)
    assert load_groups(path) == groups


def test_keys_without_vectors_warn():
    with pytest.warns(NatmalWarning, match="Skipped 1 key .* 'dog'"):
        assert load_groups({"cat": "pet", "dog": "pet"}) == {"cat": "pet"}


@pytest.mark.parametrize(
    ("groups", "cause"),
    [
        ({"dog": "pet"}, "No key of the groups has a vector"),
        ({"cat": ""}, "The groups are empty"),
        ({"a": ["cat"], "b": ["cat"]}, "'cat' is in two groups"),
        (["pet"], "a list of 4"),
        ("absent.csv", "Cannot read absent.csv"),
    ],
)
def test_invalid_groups_error_names_cause(groups, cause):
    with pytest.raises(NatmalError, match=cause):
        load_groups(groups)


@pytest.mark.parametrize(
    ("content", "cause"),
    [("cat\nword\n", "not a table of groups"), ("a,b,c\nd,e,f\n", "3 columns")],
)
def test_table_of_wrong_width_is_rejected(tmp_path, content, cause):
    (path := tmp_path / "groups.csv").write_text(content)
    with pytest.raises(NatmalError, match=cause):
        load_groups(path)


def test_rare_spelling_of_group_is_merged(tmp_path):
    (path := tmp_path / "groups.csv").write_text("word,group\ncat,pet\n7,pet\n서울,Pet.\n")
    assert load_groups(path) == dict.fromkeys(["cat", "7", "서울"], "pet")
