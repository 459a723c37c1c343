import gzip
import json
import zlib
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy

from natmal.errors import InputError
from natmal.io import binary_source, container

STORED = container.Container(
    "classifier",
    2,
    {"classes": ["긍정", "부정"], "rate": 0.125},
    {
        "odd_size": np.arange(3, dtype="i1"),
        "scalar": np.array(2.5),
        "empty": np.empty((0, 4), "u2"),
        "strided": np.arange(24, dtype="f4").reshape(4, 6)[:, :3],
    },
    {"labels": ["", "\ud800"]},
)
VERSION_1_FILES = sorted(Path(__file__).parents[1].rglob("*-v1-*.safetensors"))


@pytest.fixture
def path(tmp_path):
    container.save(tmp_path / "model", STORED)
    return tmp_path / "model"


def load_container(path):
    return container.load(path, "classifier", 3, "natmal classify train")


def assert_equals_stored(loaded):
    assert (loaded.version, loaded.metadata, loaded.strings) == (2, STORED.metadata, STORED.strings)
    assert loaded.tensors.keys() == STORED.tensors.keys()
    for name, tensor in STORED.tensors.items():
        np.testing.assert_array_equal(loaded.tensors[name], tensor, strict=True)


def split_file(path):
    content = path.read_bytes()
    data_offset = 8 + int.from_bytes(content[:8], "little")
    return json.loads(content[8:data_offset]), content[data_offset:]


def write_file(path, header, data):
    text = json.dumps(header).encode()
    path.write_bytes(len(text).to_bytes(8, "little") + text + data)


def test_load_returns_saved_content(path):
    assert_equals_stored(load_container(path))


def test_load_reads_compressed_file(tmp_path):
    container.save(tmp_path / "model.gz", STORED)
    assert container.matches_signature(gzip.decompress((tmp_path / "model.gz").read_bytes()))
    assert_equals_stored(load_container(tmp_path / "model.gz"))


def test_write_stores_specified_properties_and_checksums(path):
    header, data = split_file(path)
    properties = header.pop("__metadata__")
    assert set(properties) == {"format", "kind", "version", "metadata", "crc32", "tensor_crc32"}
    buffers = {name: data[slice(*entry["data_offsets"])] for name, entry in header.items()}
    expected = zlib.crc32(properties["metadata"].encode() + buffers["labels.json"])
    assert properties["crc32"] == f"{expected:08x}"
    checksums = json.loads(properties["tensor_crc32"])
    assert checksums.keys() == header.keys()
    expected = zlib.crc32(b"classifier 2 F32 4 3" + STORED.tensors["strided"].tobytes())
    assert checksums["strided"] == f"{expected:08x}"


def test_load_never_returns_content_changed_by_bit_flip(path):
    content = path.read_bytes()
    data_offset = len(content) - len(split_file(path)[1])
    bits = np.random.default_rng(0).integers(8, size=len(content)).tolist()
    for offset, bit in enumerate(bits):
        corrupt = bytearray(content)
        corrupt[offset] ^= 1 << bit
        path.write_bytes(corrupt)
        try:
            loaded = load_container(path)
        except InputError:
            continue
        assert offset < data_offset  # such as a flip in the name of an optional property
        assert_equals_stored(loaded)


@pytest.mark.parametrize(
    ("original", "replacement"),
    [(b'"version":"2"', b'"version":"3"'), (b'"I8"', b'"U8"'), (b"[4,3]", b"[3,4]")],
)
def test_load_detects_header_change_that_preserves_layout(path, original, replacement):
    path.write_bytes(path.read_bytes().replace(original, replacement))
    with pytest.raises(InputError, match="checksum of the tensor"):
        load_container(path)


def test_load_accepts_file_without_checksums(path):
    header, data = split_file(path)
    del header["__metadata__"]["crc32"], header["__metadata__"]["tensor_crc32"]
    write_file(path, header, data)
    assert_equals_stored(load_container(path))
    assert container.verify_file(path) is False


def test_load_is_unaffected_by_overwrite_of_large_file(path, monkeypatch):
    monkeypatch.setattr(binary_source, "MMAP_THRESHOLD_BYTES", 0)
    loaded = load_container(path)
    path.write_bytes(bytes(path.stat().st_size))
    assert_equals_stored(loaded)


@pytest.mark.parametrize(
    ("dtype", "size"), [("BOOL", 4), ("BF16", 8), ("F8_E4M3", 4), ("F4", 2), ("C64", 32)]
)
def test_load_ignores_tensor_of_unknown_dtype(path, dtype, size):
    header, data = split_file(path)
    header["extra"] = {"dtype": dtype, "shape": [4], "data_offsets": [len(data), len(data) + size]}
    header["scalar"]["extra"] = header["__metadata__"]["extra"] = "value"
    write_file(path, header, data + bytes(size))
    assert_equals_stored(load_container(path))


def test_load_ignores_json_tensor_that_is_not_string_list(tmp_path):
    tensors = STORED.tensors | {"extra.json": np.frombuffer(b'{"a": 1}', np.uint8)}
    extended = container.Container("classifier", 2, STORED.metadata, tensors, STORED.strings)
    container.save(tmp_path / "model", extended)
    assert_equals_stored(load_container(tmp_path / "model"))


def test_load_accepts_tensor_added_by_safetensors_library(path, tmp_path):
    tensors = safetensors.numpy.load_file(path) | {"mask": np.array([True, False])}
    with safetensors.safe_open(path, "np") as file:
        safetensors.numpy.save_file(tensors, tmp_path / "extended", file.metadata())
    assert_equals_stored(load_container(tmp_path / "extended"))


def test_load_names_reader_of_other_kind(path):
    with pytest.raises(InputError, match=r"'classifier', not 'autoencoder'.*Classifier\.load"):
        container.load(path, "autoencoder", 1, "natmal autoencoder train")


def test_load_identifies_git_lfs_pointer(path):
    path.write_text(f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 9\n")
    with pytest.raises(InputError, match=r"is a Git LFS pointer.*git lfs pull"):
        load_container(path)


def test_read_metadata_detects_changed_value(path):
    assert container.read_metadata(path) == ("classifier", STORED.metadata)
    path.write_bytes(path.read_bytes().replace(b"0.125", b"0.135"))
    with pytest.raises(InputError, match="checksum of its metadata"):
        container.read_metadata(path)


def test_verify_file_accepts_stored_files_of_every_kind():
    kinds = set()
    for path in VERSION_1_FILES:
        container.verify_file(path)
        kinds.add(container.read_kind(path))
    assert kinds == {"vectors", "classifier", "autoencoder", "checkpoint"}
