import gzip

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from natmal.datasets.word_pairs import read_pairs
from natmal.errors import InputError
from natmal.io.tabular.parameters import TableParameters

PAIRS = [("left", "right"), ("좋다", "싫다"), ("same", "opposite"), ("높다", "낮다")]


def format_table(row, header=""):
    return header + "".join(row.format(*pair, n) + "\n" for n, pair in enumerate(PAIRS))


@pytest.fixture
def read_content(tmp_path):
    def read_file(content, kind="antonyms", keys=(), encoding=None):
        (tmp_path / "pairs").write_bytes(content.encode() if isinstance(content, str) else content)
        return read_pairs(tmp_path / "pairs", kind, keys, TableParameters(encoding=encoding))

    return read_file


@pytest.mark.parametrize(
    "content",
    [
        format_table("{} {}"),
        format_table("{1},{0}", "target,source\n"),
        format_table("{1},{0}", "word2,word1\n"),
        format_table("{};{};0,5"),
        format_table("{}\t{}\t0.5", "# A comment, with a comma\n"),
        format_table('"{}"; "{}"\r\n'),
        format_table("{2},{0},{1}", ",Word 1,Word 2\n"),
        format_table("{},{},,", "My opposites,,,\n,,,\n"),
        format_table("{} {}", "Opposites\nword antonym\n"),
        format_table("adj|{1}|{0}|-", "품사|반의어|단어|비고\n"),
        format_table("{0},like,{1}", "word,synonym,antonym\n"),
        format_table("{},{},antonym", "word1,word2,relation\nbig,large,Synonym\n"),
        format_table("{},{}", "word,antonym\n" + "table,\n" * 20),
        format_table("{},{}", "단어,반대말\n").encode("cp949"),
        format_table("{}\t{}").encode("utf-16"),
        gzip.compress(format_table("{},{}").encode("utf-8-sig")),
    ],
)
def test_read_pairs_accepts_common_layouts(read_content, content):
    assert read_content(content) == PAIRS


@given(
    st.lists(st.tuples(*[st.text("bcé가1", min_size=1, max_size=4)] * 2), min_size=1),
    st.sampled_from(" \t,;|"),
)
def test_read_pairs_round_trips_random_pairs(tmp_path_factory, pairs, delimiter):
    path = tmp_path_factory.getbasetemp() / "any-pairs"
    path.write_text("\n".join(map(delimiter.join, pairs)), "utf-8")
    assert read_pairs(path, "synonyms", (), TableParameters(encoding="utf-8")) == pairs


@pytest.mark.parametrize("header", [[], [["Opposites"], [], ["Word", "Antonym"]]])
def test_read_pairs_accepts_workbook(tmp_path, header):
    workbook = openpyxl.Workbook()
    for row in [*header, *PAIRS]:
        workbook.active.append(row)
    workbook.save(tmp_path / "pairs.xlsx")
    assert read_pairs(tmp_path / "pairs.xlsx", "antonyms") == PAIRS


def test_read_pairs_skips_sheets_of_opposite_kind(tmp_path):
    workbook = openpyxl.Workbook()
    workbook.active.append(["Checked in May"])
    sheets = {
        "Synonyms": [("big", "large")],
        "More": [("word", "synonym"), ("sofa", "couch")],
        "Antonyms": PAIRS[:2],
        "Rest": PAIRS[2:],
    }
    for title, rows in sheets.items():
        sheet = workbook.create_sheet(title)
        for row in rows:
            sheet.append(row)
    workbook.save(tmp_path / "pairs.xlsx")
    assert read_pairs(tmp_path / "pairs.xlsx", "antonyms") == PAIRS


def test_late_pair_of_column_names_is_not_header(read_content):
    assert read_content(format_table("{},{}") + "source,target\n") == [*PAIRS, ("source", "target")]


def test_read_pairs_uses_explicit_encoding(read_content):
    assert read_content("良い,悪い\n".encode("shift_jis"), encoding="shift_jis") == [
        ("良い", "悪い")
    ]


def test_read_pairs_expands_synonym_columns(read_content):
    content = "word,synonym1,synonym2\nbig,large,king size\nsofa,couch\n"
    assert read_content(content, "synonyms") == [
        ("big", "large"),
        ("big", "king size"),
        ("sofa", "couch"),
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (format_table("{},{}") + "alone\n", "line 5: expected two words, not 'alone'"),
        (format_table("{},{},adj"), "line 1: expected two words"),
        (format_table("{},{}", "word,synonym\n"), "given as antonyms, but its header"),
        (format_table("{},{}", "word1,word2\n") + "up down\n", "line 6: 'up down' does not fit"),
        ("", "is empty"),
    ],
)
def test_read_pairs_rejects_ambiguous_rows(read_content, content, message):
    with pytest.raises(InputError, match=message):
        read_content(content)


def test_read_pairs_accepts_mixed_spaces_and_tabs(read_content):
    text = "My own word list\ncat 고양이\nnew york\t뉴욕\t0.9\ndog 개\n"
    assert read_content(text, "pairs") == [("cat", "고양이"), ("new york", "뉴욕"), ("dog", "개")]


def test_read_pairs_accepts_ids_with_score(read_content):
    assert read_content("10,20,0.5\n10,30,0.25\n") == [("10", "20"), ("10", "30")]
    with pytest.raises(InputError, match="line 1: expected two words"):
        read_content("1,10,20\n2,10,30\n")


def test_hashtag_in_vocabulary_is_not_comment(read_content):
    text = "# love hate\n#love #hate\n#up down\n"
    assert read_content(text, keys={"#", "#love", "up"}) == [("#love", "#hate")]
