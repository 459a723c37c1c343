import itertools

import openpyxl
import pytest

from natmal.datasets.evaluation_sets import read_evaluation_set
from natmal.errors import InputError

PAIRS = [("호랑이", "고양이", 7.5), ("책", "종이", 6.0), ("학교", "사과", 0.25)]
QUESTIONS = [["man", "king", "woman", "queen"], ["서울", "한국", "도쿄", "일본"]]


@pytest.fixture
def write_set(tmp_path):
    def write_text(text, encoding="utf-8"):
        (tmp_path / "set.txt").write_bytes(text.encode(encoding))
        return tmp_path / "set.txt"

    return write_text


@pytest.mark.parametrize(
    ("preamble", "row"),
    [
        ("", "{} {} {}\n"),
        ("# A comment\n# Word 1\tWord 2\tHuman (mean)\n", "{}\t{}\t{}\n\n"),
        ("\ufeffword 1,word 2,kor_score\r\n", "{},{},{}\r\n"),
        ("Ratings of 2018,,\n,,\nWord 1,Word 2,Score\n", '"{}", "{}", "{}",\n'),
        ("word1\tword2\tPOS\tSimLex999\tconc\n", "{}\t{}\tN\t{}\t4.5\n"),
        ("score,left,right\n", "{2},{0},{1}\n"),
        (",word1,word2,similarity\n", "7,{},{},{}\n"),
    ],
)
def test_read_set_parses_published_similarity_layouts(write_set, preamble, row):
    assert (
        read_evaluation_set(
            write_set(preamble + "".join(itertools.starmap(row.format, PAIRS)))
        ).pairs
        == PAIRS
    )


@pytest.mark.parametrize("encoding", ["cp949", "utf-16"])
def test_read_set_accepts_semicolons_and_decimal_commas(write_set, encoding):
    text = "".join(f"{a};{b};{score}\r\n".replace(".", ",") for a, b, score in PAIRS * 5)
    assert read_evaluation_set(write_set(text, encoding)).pairs == PAIRS * 5


@pytest.mark.parametrize(
    ("preamble", "separator", "section"),
    [
        (": capitals\n", " ", "capitals"),
        ("A set of analogies\n# by us\n\n:capitals\n", "\t", "capitals"),
        (": capitals,,,\n", ",", "capitals"),
        ("word1,word2,word3,target\n", ",", ""),
        ("", "  ", ""),
    ],
)
def test_read_set_parses_published_analogy_layouts(write_set, preamble, separator, section):
    text = preamble + "\n".join(map(separator.join, QUESTIONS))
    assert read_evaluation_set(write_set(text)).sections == {section: QUESTIONS}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a b 1\nc d\ne f 2\n", "line 2: expected two words and a score"),
        ("a,b,1\nc,d,\ne,f,2\n", "line 2: expected two words and a score"),
        ("word1,word2,score\na,b,n/a\nc,d,1\n", "line 2: expected two words and a score"),
        ("a,b,1,5\nc,d,,5\ne,f,2,5\n", "line 2: expected two words and a score"),
        (": s\nw x y z\nw x y\n", "line 3: expected four words"),
        ("Just prose.\n", "not an evaluation set"),
    ],
)
def test_read_set_reports_line_of_invalid_row(write_set, text, message):
    with pytest.raises(InputError, match=message):
        read_evaluation_set(write_set(text))


def test_read_set_accepts_numeric_words(write_set):
    assert read_evaluation_set(write_set("10 20 0.5\n10 30 0.25\n")).pairs == [
        ("10", "20", 0.5),
        ("10", "30", 0.25),
    ]
    assert read_evaluation_set(write_set(": ids\n1 2 3 4\n")).sections == {
        "ids": [["1", "2", "3", "4"]]
    }


def test_read_set_accepts_decimal_comma_with_space_delimiter(write_set):
    text = "".join(f"{a} {b} {score}\n".replace(".", ",") for a, b, score in PAIRS)
    assert read_evaluation_set(write_set(text)).pairs == PAIRS


def test_read_set_requires_workbook_with_one_sheet(tmp_path):
    workbook = openpyxl.Workbook()
    for row in [["Ratings"], ["word1", "word2", "score"], *PAIRS]:
        workbook.active.append(row)
    workbook.save(path := tmp_path / "set.xlsx")
    assert read_evaluation_set(path).pairs == PAIRS
    workbook.create_sheet().append(PAIRS[0])
    workbook.save(path)
    with pytest.raises(InputError, match="contains 2 tables"):
        read_evaluation_set(path)
