"""Detection, reading and writing of word2vec binary, word2vec text and GloVe files."""

import bz2
import gzip
import lzma
import os
import pickle
import threading
import tracemalloc
import warnings
import zipfile
from pathlib import Path

import numpy as np
import pytest
from gensim.models import KeyedVectors
from gensim.test.utils import datapath

from natmal import NatmalWarning, Vectors
from natmal.errors import InputError, OutputError, SettingError
from natmal.vectors.formats import common, text_parser

RIVER_LAKE = {"river": [1, 0, 0], "lake": [0, 1, 0]}
GENSIM_OPTIONS = {
    "word2vec-binary": {"binary": True},
    "word2vec-text": {},
    "glove": {"no_header": True},
}


def pack_floats(*values):
    return np.array(values, "<f4").tobytes()


@pytest.fixture
def load_bytes(tmp_path):
    def load_content(content, **options):
        (tmp_path / "vectors.bin").write_bytes(content)
        vectors = Vectors.load(tmp_path / "vectors.bin", **options)
        return dict(zip(vectors.words, vectors.matrix.tolist(), strict=True))

    return load_content


@pytest.fixture(scope="module")
def large_vectors():
    """Return vectors that span several blocks in every format."""
    matrix = np.random.default_rng(0).normal(size=(12_000, 50))
    return Vectors([f"낱말{n}" for n in range(len(matrix))], matrix)


@pytest.mark.parametrize(
    "content",
    [
        b"2 3\nriver 1 0 0\nlake 0 1 0\n",
        b"2 3\nriver 1 0 0 \nlake 0 1 0 ",
        b"\xef\xbb\xbf2 3\r\nriver 1.0 0.0 0.0\r\n\r\nlake 0.0 1.0 0.0\r\n",
        b"\n2\t3 \n\n  river  1e0 +0 -0\nlake .0 1. 0E+00\n\n\n",
        b"2 3\rriver 1 0 0\rlake 0 1 0\r",
        b"river 1 0 0\nlake 0 1 0",
        b"river\t1.0 0.0 0.0\nlake\t0.0 1.0 0.0\n",
        b"river 1.0\t0.0\t0.0\nlake 0.0\t1.0\t0.0\n",
        b"river\t1\t0\t0\nlake\t\t0\t1\t0\n",
        b"\triver\t1\t0\t0\n\tlake\t0\t1\t0\n",
        b"river\t1\t0\t0\t\n  \nlake\t0\t1\t0 \n",
        "2 3\r\nriver 1 0 0\r\nlake 0 1 0\r\n".encode("utf-16"),
        b"\xef\xbb\xbfriver\t1\t0\t0\r\nlake\t0\t1\t0\r\n\r\n",
        b"2 3\nriver " + pack_floats(1, 0, 0) + b"\nlake " + pack_floats(0, 1, 0) + b"\n",
        b"2 3\nriver " + pack_floats(1, 0, 0) + b"lake " + pack_floats(0, 1, 0),
    ],
)
def test_load_detects_format_with_any_whitespace(load_bytes, content):
    assert load_bytes(content) == RIVER_LAKE


def test_load_splits_fields_only_at_ascii_space_and_tab(load_bytes):
    keys = ["10\xa0km", "\xa0", "a\u2028b", "\x85", "\x0c", "\u3000"]
    assert list(load_bytes("".join(f"{key} 1 0\n" for key in keys).encode())) == keys


def test_load_preserves_spaces_in_keys(load_bytes):
    assert list(load_bytes(b"river 1 0 0\n. . . 0 1 0\nroute 66 0 0 1\n")) == [
        "river",
        ". . .",
        "route 66",
    ]
    assert list(load_bytes(b"2 2\napollo 11 0.5 0.5\n 0.5 0.1\n")) == ["apollo 11", ""]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (
            b"3 3\nriver 1 0 0\nlake 7\nsea 0 0 1\n",
            "line 3: 'lake' should be followed by 3 numbers, not 1",
        ),
        (b"river 1 0 0\n\nlake 7\n", "line 3: 'lake'"),
        (
            b"2 3\nriver 1 0 0\nlake 0 1 0 5\n",
            "line 3: 'lake' should be followed by 3 numbers, not 4",
        ),
        (b"a 0.1 0.2\nb 0.1 0.2\nc 0.1 0.2d 0.1 0.2\n", "line 3: 'c'"),
        (b"1 2\nriver 0.5 0.5 0.5\n", "line 2: 'river' should be followed by 2 numbers, not 3"),
        (b"2 3\nriver 1 0 0\nlake nan 1 0\n", "line 3: 'lake' has nan"),
        (b"river 1 0\nlake 1e39 0\n", "line 2: 'lake' has 1e39"),
        (b"river 0,5 0,25\n", "line 1: 'river' has '0,5' where a number"),
        (b"900000000000 3\nriver 1 0 0\nlake 0 1 0\n", r"fewer words \(2\) than its header"),
        (b"1 3\nriver 1 0 0\nlake 0 1 0\n", "more words than the 1"),
        (b"1 1\na " + pack_floats(1) + b"\nb " + pack_floats(2), "more words than the 1"),
        (b"1 1\na " + pack_floats(1) + b"\nb \0", "bytes follow the last word"),
        (
            b"2 3\nriver " + pack_floats(1, 0, 0) + b"\nlake " + pack_floats(0, 1, 0)[:-1],
            "is truncated",
        ),
        (
            b"2 1\na " + pack_floats(1, 2) + b"\nb " + pack_floats(1, 2) + b"\n",
            "dimension in its header",
        ),
        (b"2 1\na " + pack_floats(1) + b"\nb " + pack_floats(np.inf), "word 2: 'b'"),
        (b"1 900000000000\na \0\0\0\0", "dimensions"),
        (b"river 0.123456 0.654321 0.12", "truncated in the last number of 'river'"),
        (b"0.5\t0.25\n0.125\t1.0\n", "no words"),
        (b"2 40\ncat 3:0.25 9:0.5\ndog 3:0.25\n", "line 2: 'cat' has index:value fields"),
        (b"2 2\ncat 0:0.25 1:0.5\ndog 0:1 1:2\n", "line 2: 'cat' has index:value fields"),
        (b"cat 3:0.25 9:0.5\ndog 3:0.25\n", "line 1: 'cat' has index:value fields"),
        (b"cat\t3:1\t9:2\ndog\t3:1\n", "index:value"),
        (b"cat,3:0.25,9:0.5\ndog,3:0.25\n", "index:value"),
        (b" \n", "is empty"),
        (b"Just some prose.\nAnd more.\n", "not a vector file"),
        ("river 1 0\n".encode("utf-16")[:-1], "UTF-16"),
        (b"5.000000e-01 2.500000e-01\n" * 2, "no words"),
    ],
)
def test_load_reports_cause_of_invalid_file(load_bytes, content, message):
    with pytest.raises(InputError, match=message):
        load_bytes(content)


def test_load_preserves_row_order_with_threads(tmp_path, large_vectors, monkeypatch):
    monkeypatch.setattr(text_parser, "_SERIAL_BLOCK_COUNT", 2)
    large_vectors.save(tmp_path / "large.vec")
    assert np.array_equal(Vectors.load(tmp_path / "large.vec").matrix, large_vectors.matrix)


def test_load_reports_invalid_line_only_within_limit(load_bytes, monkeypatch):
    monkeypatch.setattr(text_parser, "_SERIAL_BLOCK_COUNT", 2)
    content = b"".join(b"word%d 0.5 0.25\r\n" % n for n in range(100_000)) + b"invalid 0.5\r\n"
    with pytest.raises(InputError, match="line 100,001: 'invalid'"):
        load_bytes(content)
    assert len(load_bytes(content, limit=100_000)) == 100_000


def test_load_keeps_first_row_of_duplicate_key(load_bytes):
    with pytest.warns(NatmalWarning, match='duplicate keys: "river"'):
        assert load_bytes(b"3 3\nriver 1 0 0\nriver 0 0 1\nlake 0 1 0\n") == RIVER_LAKE


def test_keys_truncated_inside_character_round_trip(tmp_path):
    keys = ["호수".encode()[:byte_count] for byte_count in (6, 5, 4)]
    content = b"3 1\n" + b"".join(key + b" " + pack_floats(1) + b"\n" for key in keys)
    (tmp_path / "truncated.bin").write_bytes(content)
    Vectors.load(tmp_path / "truncated.bin").save(tmp_path / "native")
    Vectors.load(tmp_path / "native").save(tmp_path / "exported.bin")
    assert (tmp_path / "exported.bin").read_bytes() == content


def test_load_warns_of_undecodable_keys_unless_encoding_is_set(load_bytes):
    content = "서울 1 0\n대한민국 0 1\n".encode("cp949")
    with pytest.warns(NatmalWarning, match="another encoding"):
        load_bytes(content)
    assert list(load_bytes(content, encoding="cp949")) == ["서울", "대한민국"]
    with pytest.raises(SettingError, match="encoding"):
        load_bytes(content, encoding="klingon")


@pytest.mark.parametrize("format", [*GENSIM_OPTIONS, "safetensors"])
def test_load_reads_each_format_from_gzip_zip_and_pipe(tmp_path, large_vectors, format):
    large_vectors.save(tmp_path / "plain", format)
    content = (tmp_path / "plain").read_bytes()
    (tmp_path / "gz").write_bytes(gzip.compress(content, 1))
    with zipfile.ZipFile(tmp_path / "zip", "w") as archive:
        archive.writestr("directory/vectors", content)
        archive.writestr("__MACOSX/._vectors", b"")
    os.mkfifo(tmp_path / "pipe")
    threading.Thread(target=(tmp_path / "pipe").write_bytes, args=[content], daemon=True).start()
    for name in ["pipe", "plain", "gz", "zip"]:
        loaded = Vectors.load(tmp_path / name)
        assert loaded.words == large_vectors.words
        assert np.array_equal(loaded.matrix, large_vectors.matrix)


@pytest.mark.parametrize(("suffix", "module"), [("gz", gzip), ("bz2", bz2), ("xz", lzma)])
def test_save_infers_format_from_suffix_before_compression_suffix(
    tmp_path, load_bytes, suffix, module
):
    Vectors(RIVER_LAKE, list(RIVER_LAKE.values())).save(tmp_path / f"a.VEC.{suffix}")
    compressed = (tmp_path / f"a.VEC.{suffix}").read_bytes()
    assert module.decompress(compressed) == b"2 3\nriver 1.0 0.0 0.0\nlake 0.0 1.0 0.0\n"
    assert load_bytes(compressed) == RIVER_LAKE


def test_load_skips_system_files_in_zip(tmp_path):
    with zipfile.ZipFile(tmp_path / "glove.zip", "w") as archive:
        for name in ["glove/50d.txt", "glove/.DS_Store", "__MACOSX/glove/._50d.txt"]:
            archive.writestr(name, "a 1 2")
    assert Vectors.load(tmp_path / "glove.zip").words == ("a",)


def test_load_lists_members_of_ambiguous_zip(tmp_path):
    with zipfile.ZipFile(tmp_path / "glove.zip", "w") as archive:
        archive.writestr("50d.txt", "a 1")
        archive.writestr("100d.txt", "a 1")
    with pytest.raises(InputError, match=r"50d\.txt, 100d\.txt"):
        Vectors.load(tmp_path / "glove.zip")


@pytest.mark.parametrize("format", [*GENSIM_OPTIONS, "safetensors"])
@pytest.mark.parametrize("limit", [1, 7_000, 12_000, 99_999])
def test_load_applies_limit(tmp_path, large_vectors, format, limit):
    large_vectors.save(tmp_path / "file", format)
    loaded = Vectors.load(tmp_path / "file", limit=limit)
    assert loaded.words == large_vectors.words[:limit]
    assert np.array_equal(loaded.matrix, large_vectors.matrix[:limit])


def test_load_does_not_allocate_declared_word_count(load_bytes):
    tracemalloc.start()
    with pytest.raises(InputError, match="fewer words"):
        load_bytes(b"5000000 300\na " + pack_floats(*range(300)))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20e6


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize("format", GENSIM_OPTIONS)
def test_save_output_loads_in_gensim(tmp_path, large_vectors, format):
    large_vectors.save(tmp_path / "file", format)
    reference = KeyedVectors.load_word2vec_format(tmp_path / "file", **GENSIM_OPTIONS[format])
    assert reference.index_to_key == list(large_vectors.words)
    assert np.array_equal(reference.vectors, large_vectors.matrix)


@pytest.mark.parametrize(
    ("name", "format"),
    [
        ("EN.1-10.cbow1_wind5_hs0_neg10_size300_smpl1e-05.txt", "word2vec-text"),
        ("IT.1-10.cbow1_wind5_hs0_neg10_size300_smpl1e-05.txt", "word2vec-text"),
        ("crime-and-punishment.vec", "word2vec-text"),
        ("euclidean_vectors.bin", "word2vec-binary"),
        ("high_precision.kv.bin", "word2vec-binary"),
        ("high_precision.kv.txt", "word2vec-text"),
        ("lee_fasttext.vec", "word2vec-text"),
        ("poincare_vectors.bin", "word2vec-binary"),
        ("test_glove.txt", "glove"),
        ("toy-model.vec", "word2vec-text"),
        ("word2vec_pre_kv_c", "word2vec-text"),
    ],
)
def test_load_matches_gensim_on_its_test_files(name, format):
    reference = KeyedVectors.load_word2vec_format(datapath(name), **GENSIM_OPTIONS[format])
    loaded = Vectors.load(datapath(name))
    assert list(loaded.words) == reference.index_to_key
    assert np.array_equal(loaded.matrix, reference.vectors)


@pytest.mark.parametrize("protocol", [0, 2, 4])
def test_load_rejects_pickle_with_working_export_command(tmp_path, monkeypatch, protocol):
    monkeypatch.chdir(tmp_path)
    reference = KeyedVectors(3)
    reference.add_vectors(list(RIVER_LAKE), list(RIVER_LAKE.values()))
    Path("model.kv").write_bytes(pickle.dumps(reference, protocol))
    with pytest.raises(InputError, match="pickle") as error:
        Vectors.load("model.kv")
    with warnings.catch_warnings(action="ignore"):
        exec(str(error.value).splitlines()[-1], {})
    assert Vectors.load("vectors.bin").words == ("river", "lake")


@pytest.mark.parametrize("format", GENSIM_OPTIONS)
@pytest.mark.parametrize(
    "key", ["new york", "two\nlines", "", "\ud800", "\udcc3\udca9", "x" * 100_001], ids=range(6)
)
def test_save_rejects_invalid_key_and_preserves_existing_file(tmp_path, format, key):
    (tmp_path / "old").write_text("existing content")
    with pytest.raises(OutputError, match="safetensors"):
        Vectors(["fine", key], np.eye(2)).save(tmp_path / "old", format)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["existing content"]


@pytest.mark.parametrize("format", [*GENSIM_OPTIONS, "fasttext"])
@pytest.mark.parametrize("dim", [30_001, 300_000])
def test_save_round_trips_rows_longer_than_detection_buffer(tmp_path, format, dim):
    vectors = Vectors(["river", "lake"], np.random.default_rng(0).normal(size=(2, dim)))
    vectors.save(tmp_path / "file", format)
    loaded = Vectors.load(tmp_path / "file")
    assert loaded.words == vectors.words
    assert np.array_equal(loaded.matrix, vectors.matrix)


@pytest.mark.parametrize("format", [*GENSIM_OPTIONS, "fasttext"])
def test_save_rejects_dim_that_load_would_reject(tmp_path, format):
    with pytest.raises(OutputError, match="1,000,001 dimensions"):
        Vectors(["river"], np.ones((1, common.MAX_DIM + 1))).save(tmp_path / "file", format)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("keys", [["0.123456", "0.654321"], ["a,0.5", "b,0.25"]])
def test_save_rejects_glove_keys_that_load_would_parse_as_numbers(tmp_path, keys):
    with pytest.raises(OutputError, match="cannot start with the key"):
        Vectors(keys, np.eye(2)).save(tmp_path / "file", "glove")


def test_load_detects_binary_file_without_newline_in_detection_buffer(tmp_path):
    reference = KeyedVectors(600)
    reference.add_vectors([f"word{index}" for index in range(600)], np.eye(600))
    reference.save_word2vec_format(tmp_path / "identity.bin", binary=True)
    loaded = Vectors.load(tmp_path / "identity.bin")
    assert list(loaded.words) == reference.index_to_key
    assert np.array_equal(loaded.matrix, np.eye(600))
