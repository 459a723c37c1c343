"""Vectors whose file is overwritten or corrupt, with and without a memory map."""

import copy
import mmap
import os
import pickle

import numpy as np
import pytest

from natmal import Vectors
from natmal.errors import InputError, SettingError
from natmal.io import binary_source, mapped_file
from natmal.vectors.storage.subword_hashing import NgramHasher
from natmal.vectors.storage.subwords import Subwords
from natmal.vectors.validation import resolve_vectors

RNG = np.random.default_rng(0)
VECTORS = Vectors(
    [f"w{n}" for n in range(500)],
    RNG.normal(size=(500, 8)),
    subwords=Subwords(NgramHasher(3, 4, 500), RNG.standard_normal((500, 8), np.float32)),
)


@pytest.fixture
def path(tmp_path):
    VECTORS.save(tmp_path / "model")
    os.utime(tmp_path / "model", (0, 0))  # a write within one clock tick would keep the time
    return tmp_path / "model"


def is_memory_mapped(array):
    while isinstance(array, np.ndarray):
        array = array.base
    return isinstance(getattr(array, "obj", None), mmap.mmap)


def flip_bit(path, tensor):
    content = bytearray(path.read_bytes())
    content[content.index(tensor.tobytes())] ^= 1
    path.write_bytes(content)


@pytest.mark.parametrize(
    ("is_large", "mmap_option", "expected"),
    [(False, None, False), (False, True, True), (True, None, True), (True, False, False)],
)
def test_load_maps_large_file_or_on_request(path, monkeypatch, is_large, mmap_option, expected):
    monkeypatch.setattr(binary_source, "MMAP_THRESHOLD_BYTES", path.stat().st_size - is_large)
    loaded = Vectors.load(path, mmap=mmap_option)
    assert is_memory_mapped(loaded.matrix) == expected
    assert loaded.matrix.flags.aligned
    assert loaded.most_similar("w1") == VECTORS.most_similar("w1")


def test_load_rejects_invalid_mmap_value(path):
    with pytest.raises(SettingError, match="mmap must be True, False or None, not 'r'"):
        Vectors.load(path, mmap="r")


@pytest.mark.parametrize("format", ["safetensors", "fasttext"])
def test_small_file_can_be_truncated_after_load(path, format):
    VECTORS.save(path, format)
    loaded = Vectors.load(path)
    path.write_bytes(b"")
    words = ["w499", "unseen"]
    np.testing.assert_allclose(loaded[words], VECTORS[words], atol=1e-5)


@pytest.mark.parametrize("size_ratio", [0, 1])
@pytest.mark.parametrize(
    "query",
    [
        lambda v: v["w499"],
        lambda v: v["unseen"],
        lambda v: v[["w1", "w499"]],
        lambda v: v.matrix,
        lambda v: v.compose(["unseen"]),
        lambda v: v.most_similar("w1"),
        lambda v: v.nearest([np.ones(8)]),
        lambda v: v.embed(["w499"]),
        lambda v: v.get_normed_vectors(),
        lambda v: v.replace_fields(settings={}).most_similar("w1"),
    ],
)
def test_query_raises_after_mapped_file_is_overwritten(path, monkeypatch, query, size_ratio):
    monkeypatch.setattr(mapped_file, "_POLL_INTERVAL_SECONDS", 0)
    loaded = Vectors.load(path, mmap=True)
    query(loaded)
    path.write_bytes(bytes(path.stat().st_size * size_ratio))
    with pytest.raises(InputError, match="modified while it was memory-mapped"):
        query(loaded)


def test_mapped_fasttext_file_detects_overwrite(path):
    VECTORS.save(path, "fasttext")
    loaded = Vectors.load(path, mmap=True)
    path.write_bytes(b"")
    with pytest.raises(InputError, match="modified while it was memory-mapped"):
        loaded["unseen"]


def test_mapped_file_can_be_replaced_by_rename(path):
    loaded = Vectors.load(path, mmap=True)
    Vectors("a", [[1]]).save(path)
    assert loaded.most_similar("w1") == VECTORS.most_similar("w1")


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda value: pickle.loads(pickle.dumps(value))])
def test_copy_is_independent_of_mapped_file(path, clone):
    cloned = clone(Vectors.load(path, mmap=True))
    path.write_bytes(b"")
    assert cloned.most_similar("unseen") == VECTORS.most_similar("unseen")


def test_first_search_verifies_mapped_matrix(path):
    flip_bit(path, VECTORS.matrix)
    loaded = Vectors.load(path, mmap=True)
    with pytest.raises(InputError, match="checksum of the tensor 'vectors'"):
        loaded.most_similar("w1")


def test_load_verifies_mapped_float16_matrix(path):
    VECTORS.save(path, dtype="float16")
    flip_bit(path, VECTORS.matrix.astype(np.float16))
    with pytest.raises(InputError, match="checksum of the tensor 'vectors'"):
        Vectors.load(path, mmap=True)


def test_save_verifies_mapped_ngram_matrix(path, tmp_path):
    flip_bit(path, VECTORS.subwords.matrix)
    with pytest.raises(InputError, match="checksum of the tensor 'ngram_vectors'"):
        Vectors.load(path, mmap=True).save(tmp_path / "copy")


def test_initial_vectors_are_never_mapped(path, monkeypatch):
    monkeypatch.setattr(binary_source, "MMAP_THRESHOLD_BYTES", 0)
    loaded = resolve_vectors(path)
    assert not is_memory_mapped(loaded.matrix)
    assert not is_memory_mapped(loaded.subwords.matrix)
