import csv
import gzip
import io
import os
import zipfile
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from natmal.errors import InputError, NatmalWarning
from natmal.text import sharding
from natmal.text.config import CorpusParameters
from natmal.text.corpus_reader import CorpusReader
from natmal.text.sharding import ShardReader, assign_shards, list_corpus_files

LINES = [f"줄 {n} 한국어 문장을 읽습니다 and some more words" for n in range(30_000)]
TEXT = "\n".join(LINES)


def read_lines(source):
    return [line for line in "".join(source.iter_blocks()).split("\n") if line]


def read_shards(corpus, shard_count, **parameters):
    shards = assign_shards(list_corpus_files(corpus), shard_count)
    return [read_lines(ShardReader(shard, CorpusParameters(**parameters))) for shard in shards]


def create_csv():
    rows = io.StringIO()
    csv.writer(rows).writerows([["id", "text"], *([n, f"{s}\n{s}"] for n, s in enumerate(LINES))])
    return rows.getvalue().encode()


def create_zip():
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for start in range(0, len(LINES), 3000):
            archive.writestr(f"{start}.txt", "\n".join(LINES[start : start + 3000]))
    return buffer.getvalue()


FILES = {
    "plain.txt": TEXT.encode,
    "windows.txt": lambda: TEXT.replace("\n", "\r\n").encode("utf-8-sig"),
    "cp949.txt": lambda: TEXT.encode("cp949"),
    "utf-16.txt": lambda: TEXT.encode("utf-16"),
    "compressed.txt.gz": lambda: gzip.compress(TEXT.encode(), 1),
    "table.csv": create_csv,
    "archive.zip": create_zip,
}


@pytest.mark.parametrize("name", FILES)
def test_shards_read_each_line_once(tmp_path, name):
    (path := tmp_path / name).write_bytes(FILES[name]())
    shard_lines = read_shards(path, 3)
    expected_lines = read_lines(CorpusReader(path, CorpusParameters()))
    assert sorted(line for lines in shard_lines for line in lines) == sorted(expected_lines)
    assert min(map(len, shard_lines)) > len(expected_lines) / 6


def test_shard_of_plain_file_is_uniform_sample(tmp_path):
    (path := tmp_path / "plain.txt").write_text(TEXT)
    for lines in read_shards(path, 4):
        decile_counts = np.bincount([int(line.split()[1]) // 3000 for line in lines])
        assert np.allclose(decile_counts, 3000 / 4, rtol=0.1)


@given(
    st.lists(st.sampled_from(["a", "한글", "\n", "\r", "\r\n", " ", "long" * 9]), max_size=80),
    st.integers(2, 5),
)
def test_shards_split_long_lines_between_words(tmp_path_factory, fragments, shard_count):
    text = "start " + "".join(fragments)
    (path := tmp_path_factory.getbasetemp() / "cut.txt").write_bytes(text.encode())
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sharding, "_MIN_STRIPE_BYTES", 5)
        patch.setattr(sharding, "_MAX_LINE_BYTES", 12)
        shard_lines = read_shards(path, shard_count, plain_text=True, encoding="utf-8")
    words = [word for lines in shard_lines for line in lines for word in line.split()]
    assert Counter(words) == Counter(text.split())


def test_assignment_splits_only_large_files(tmp_path):
    for n, size in enumerate([50_000, *range(100, 2000, 20)]):
        (tmp_path / f"{n}.csv").write_text("a" * size)
    shards = assign_shards(list_corpus_files(tmp_path), 4)
    partition_counts = {
        partition.path.name: partition.partition_count for shard in shards for partition in shard
    }
    assert partition_counts.pop("0.csv") == 4
    assert list(partition_counts.values()) == [1] * 95
    loads = [
        sum(partition.size / partition.partition_count for partition in shard) for shard in shards
    ]
    assert max(loads) < 1.01 * min(loads)


@pytest.mark.parametrize(("suffix", "file_count"), [("txt", 8), ("txt.gz", 4)])
def test_assignment_puts_several_files_in_each_shard(tmp_path, suffix, file_count):
    for topic in range(8):
        (tmp_path / f"{topic}.{suffix}").write_text("a" * 1000)
    assert list(map(len, assign_shards(list_corpus_files(tmp_path), 8))) == [file_count] * 8


def test_shard_skips_binary_file_in_directory(tmp_path):
    (tmp_path / "text.txt").write_text("some words\n")
    (tmp_path / "empty.txt").touch()
    (tmp_path / "picture.png").write_bytes(b"\x89PNG\r\n\x1a\n" + bytes(500))
    with pytest.warns(NatmalWarning, match="picture.png"):
        assert sorted(read_shards(tmp_path, 2)) == [[], ["some words"]]


def test_shard_rejects_file_with_changed_size(tmp_path):
    (path := tmp_path / "text.txt").write_text("some words\n")
    [shard] = assign_shards(list_corpus_files(path), 1)
    path.write_text("some other words\n")
    with pytest.raises(InputError, match=r"text\.txt had 11 bytes .* finds 17"):
        read_lines(ShardReader(shard, CorpusParameters()))


@pytest.mark.parametrize(
    ("corpus", "name"),
    [
        ([Path("-")], "standard input"),
        (["a text"], "texts in a list"),
        ((line for line in LINES), "texts in a generator"),
        (os.devnull, "a pipe or a device"),
    ],
)
def test_listing_rejects_sources_other_than_regular_files(corpus, name):
    with pytest.raises(InputError, match=f"{name}.*Write the text to a file"):
        list_corpus_files(corpus)
