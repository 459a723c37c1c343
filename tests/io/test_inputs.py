import bz2
import gzip
import io
import lzma
import random
import tarfile
import unicodedata
import zipfile
from pathlib import Path

import pytest
from xopen import xopen

from natmal.errors import InputError, NatmalWarning
from natmal.io.inputs import list_input_files, open_inputs

KOREAN = "이 영화 진짜 안 좋다 ㅋㅋ\n배우들의 연기는 훌륭했다 ㅠㅠ\n"
RANDOM_BYTES = random.Random(0).randbytes(2000)


def create_zip(members):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return stream.getvalue()


def create_tar(members, mode="w"):
    stream = io.BytesIO()
    with tarfile.open(mode=mode, fileobj=stream) as archive:
        for name, content in members.items():
            member = tarfile.TarInfo(f"./{name}")
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return stream.getvalue()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp949"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_reader_decodes_each_encoding_and_newline(
    read_lines, write_file, get_log_text, encoding, newline
):
    path = write_file(KOREAN.replace("\n", newline).encode(encoding))
    assert read_lines(path, tokenizer="space") == KOREAN.splitlines()
    assert (f" as {encoding}." in get_log_text().lower()) == ("utf-8" not in encoding)


def test_reader_decodes_cp1252_and_normalizes_nfd(read_lines, write_file):
    assert read_lines(write_file("A café, isn’t it?".encode("cp1252"))) == ["a café isn't it"]
    assert read_lines(write_file(unicodedata.normalize("NFD", KOREAN))) == KOREAN.splitlines()


def test_cp949_is_detected_after_long_ascii_prefix(read_lines, write_file):
    path = write_file(("the cat sat on the mat\n" * 20_000 + KOREAN).encode("cp949"))
    assert read_lines(path)[-2:] == KOREAN.splitlines()


@pytest.mark.parametrize(
    ("encoding", "line"),
    [
        ("cp1253", "σήμερα ο καιρόσ είναι πολύ καλόσ"),
        ("utf-16-be", "이 영화 진짜 안 좋다"),
        ("big5", "今天 天氣 很 好 我們 去 公園 散步"),
        ("cp932", "今日 は 天気 が いい ので 公園 へ 行き ます"),
        ("cp1251", "это русский текст о погоде"),
    ],
)
def test_other_encodings_require_encoding_parameter(read_lines, write_file, encoding, line):
    path = write_file(f"{line}\n".encode(encoding) * 20)
    with pytest.raises(InputError, match="--encoding"):
        read_lines(path)
    assert read_lines(path, encoding=encoding) == [line] * 20


@pytest.mark.parametrize("row_count", [12, 5000])
def test_cp949_is_detected_from_korean_labels_among_english_rows(read_lines, write_file, row_count):
    rows = (f"the kettle boils fast {n},{('긍정', '부정')[n % 2]}\n" for n in range(row_count))
    path = write_file(f"text,label\n{''.join(rows)}".encode("cp949"), "a.csv")
    assert read_lines(path, text_column="label") == ["긍정", "부정"] * (row_count // 2)


@pytest.mark.parametrize("padding", range(3))
def test_utf8_is_detected_when_sample_ends_inside_character(read_lines, write_file, padding):
    lines = ["a" * (padding + 1), *["배우들의 연기는 훌륭했다"] * 40_000]
    assert read_lines(write_file("\n".join(lines))) == lines


@pytest.mark.parametrize("line", ["뭐야", "음악영화", "흑역사네 ㅋㅋㅋㅋㅋ"])
def test_short_cp949_text_is_detected(read_lines, write_file, line):
    assert read_lines(write_file(line.encode("cp949"))) == [line]


def test_cp1251_line_requires_encoding_parameter(read_lines, write_file):
    path = write_file("Это русский текст о погоде\n".encode("cp1251"))
    with pytest.raises(InputError, match="--encoding"):
        read_lines(path)
    assert read_lines(path, encoding="cp1251")[0] == "это русский текст о погоде"


def test_invalid_bytes_are_counted_and_located(read_lines, write_file):
    lines = KOREAN.encode().splitlines() * 20_000
    lines[2] += b" \xff\xfe"
    lines[30_000] += b" \xff"
    with pytest.warns(NatmalWarning, match="3 undecodable bytes, on lines 3, 30001"):
        assert read_lines(write_file(b"\r\n".join(lines))) == KOREAN.splitlines() * 20_000


def test_invalid_byte_does_not_change_detected_utf8(read_lines, write_file):
    with pytest.warns(NatmalWarning, match="1 undecodable byte"):
        assert read_lines(write_file("l'été à noël\n".encode() * 9 + b"\xe9"))[0] == "l'été à noël"


def test_compressed_files_are_read_as_separate_lines(read_lines, write_file, tmp_path):
    paths = [
        write_file(compress(b"end of file"), f"{n}.txt")
        for n, compress in enumerate([bytes, gzip.compress, bz2.compress, lzma.compress])
    ]
    with xopen(tmp_path / "z.zst", "wb", threads=0) as stream:
        stream.write(b"end of file")
    assert read_lines([*paths, tmp_path / "z.zst", "A text"]) == ["end of file"] * 5 + ["a text"]


MEMBERS = {
    "b/inner.txt.gz": gzip.compress(b"second"),
    "a.txt": b"first",
    "b/photo.jpg": RANDOM_BYTES,
    "empty.txt": b"",
    ".git/config": b"hidden",
    "__MACOSX/a.txt": b"hidden",
}


def test_directory_is_read_in_name_order_without_system_files(read_lines, write_file, tmp_path):
    for name, content in MEMBERS.items():
        write_file(content, name)
    (tmp_path / "b" / "loop").symlink_to(tmp_path)
    with pytest.warns(NatmalWarning, match=r"photo\.jpg is a binary file"):
        assert read_lines(tmp_path) == ["first", "second"]
    listed = [path.name for path in list_input_files([tmp_path, Path("-")])]
    assert listed == ["a.txt", "empty.txt", "inner.txt.gz", "photo.jpg"]


@pytest.mark.parametrize(
    "archive", [create_zip(MEMBERS), create_tar(MEMBERS), create_tar(MEMBERS, "w:gz")], ids=range(3)
)
def test_archive_is_read_as_directory(read_lines, write_file, archive):
    with pytest.warns(NatmalWarning, match=r"texts/b/photo\.jpg"):
        assert read_lines(write_file(archive, "texts")) == ["first", "second"]


@pytest.mark.parametrize(
    ("name", "encoding"), [("긍정", "cp949"), ("긍정", "utf-8"), ("Müll", "cp437")]
)
def test_zip_member_name_encoding_is_detected(write_file, name, encoding):
    raw = name.encode(encoding)
    path = write_file(create_zip({"X" * len(raw): "text"}).replace(b"X" * len(raw), raw))
    assert [Path(file.name).name for file in open_inputs(path)] == [name]


def test_corrupt_zip_member_is_named(read_lines, write_file):
    with zipfile.ZipFile(stream := io.BytesIO(), "w") as archive:
        archive.writestr("a.txt", "word\n" * 300_000 + "end")
    with pytest.raises(InputError, match=r"a\.txt is corrupt"):
        read_lines(write_file(stream.getvalue().replace(b"end", b"and")))


def test_messages_for_many_files_are_rate_limited(read_lines, write_file, tmp_path, get_log_text):
    for n in range(12):
        write_file(KOREAN.encode("cp949"), f"{n}.txt")
    read_lines(tmp_path)
    assert get_log_text().count("cp949") == 6
    assert "7 more files" in get_log_text()


@pytest.mark.parametrize(
    "data", [b"One two", gzip.compress(b"One two"), create_zip({"a": "One two"})]
)
def test_standard_input_is_decompressed(read_lines, monkeypatch, data):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(data)))
    assert read_lines("-") == ["one two"]


def test_wikiextractor_tags_are_removed(read_lines, write_file):
    article = (
        '<doc id="12" url="https://example.org/wiki?curid=12" title="Tom &amp; Jerry">\n'
        'Tom &amp; Jerry\n\nA &lt;a href="Cat"&gt;cat&lt;/a&gt;,&lt;br&gt;x &lt; y.\n</doc>\n'
    )
    assert read_lines(write_file(article, "wiki_00")) == ["", "tom jerry", "", "a cat x y", ""]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"\xef\xbb\xbf", "is empty"),
        (b" \n\n", "no words"),
        (RANDOM_BYTES, "binary"),
        (bytes(5000), "binary"),
        (gzip.compress(b"words " * 9000)[:-20], "truncated"),
        (create_zip({"a.txt": "words"})[:-20], "archive"),
        (create_zip({"a.txt": ""}), "no text"),
        (create_tar({"a.txt": b"words " * 9000})[:5000], "truncated"),
        (create_zip({"[Content_Types].xml": "<a/>", "word/document.xml": "<b/>"}), "neither text"),
    ],
    ids=range(10),
)
def test_invalid_file_error_names_file_and_cause(read_lines, write_file, content, message):
    with pytest.raises(InputError, match=message) as error:
        read_lines(write_file(content))
    assert "corpus.txt" in str(error.value)


def test_binary_file_is_rejected_with_explicit_encoding(read_lines, write_file):
    with pytest.raises(InputError, match="binary"):
        read_lines(write_file(b"a\0\0\0" * 100), encoding="latin-1")


def test_missing_file_is_reported_before_reading(read_lines, write_file, tmp_path):
    with pytest.raises(InputError, match=r"missing\.txt: No such file"):
        read_lines([write_file(RANDOM_BYTES), tmp_path / "missing.txt"])


def test_comma_separated_ids_are_separate_tokens(read_lines, write_file):
    assert read_lines(write_file("682,967,921\n7,361,2200,15\n")) == [
        "682 967 921",
        "7 361 2200 15",
    ]


def test_utf8_is_detected_despite_mojibake_in_its_text(read_lines, write_file):
    lines = [f"a film with {'clichÃ©s' if n % 70 == 0 else 'a plot'} in it" for n in range(3000)]
    assert read_lines(write_file("\n".join(lines)), tokenizer="space") == lines
