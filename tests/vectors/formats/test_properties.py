"""Vectors round-trip, and a corrupt file gives either usable vectors or a `NatmalError`."""

import contextlib
import gzip
import io
import tracemalloc
import warnings
import zipfile

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from natmal import NatmalError, NatmalWarning, Vectors
from natmal.errors import OutputError

FORMATS = ["safetensors", "word2vec-binary", "word2vec-text", "glove"]
SMALL_VECTORS = Vectors(
    ["river", "호수", "sea"], np.random.default_rng(0).normal(size=(3, 4)), counts=[3, 2, 1]
)


@st.composite
def draw_vectors(draw):
    keys = st.text(max_size=6) | st.text("01.-e", min_size=1) | st.sampled_from(["nan", "\ufeffa"])
    words = draw(st.lists(keys, min_size=1, max_size=5, unique=True))
    numbers = st.floats(width=32, allow_nan=False, allow_infinity=False)
    return Vectors(
        words, draw(arrays("f4", (len(words), draw(st.integers(1, 5))), elements=numbers))
    )


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("properties") / "file"


def serialize_vectors(path, format, compression=None):
    SMALL_VECTORS.save(path, format)
    if compression != "zip":
        return gzip.compress(path.read_bytes(), mtime=0) if compression else path.read_bytes()
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr(zipfile.ZipInfo("file"), path.read_bytes(), zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


@pytest.mark.parametrize("format", FORMATS)
@settings(max_examples=150)
@given(draw_vectors())
def test_save_round_trips_or_rejects_arbitrary_vectors(path, format, vectors):
    try:
        vectors.save(path, format)
    except OutputError:
        assert format != "safetensors"
        assert not all(word and not set(word) & set(" \t\r\n\ufeff") for word in vectors)
        return
    loaded = Vectors.load(path)
    assert loaded.words == vectors.words
    assert loaded.matrix.tobytes() == vectors.matrix.tobytes()


@pytest.mark.parametrize(
    ("format", "compression"),
    [
        ("safetensors", None),
        ("word2vec-binary", None),
        ("word2vec-text", None),
        ("glove", "gz"),
        ("glove", "zip"),
    ],
)
def test_load_rejects_file_truncated_at_any_offset(path, format, compression):
    content = serialize_vectors(path, format, compression)
    # The last newline is optional, and a last number with four decimals could be complete.
    min_valid_sizes = {
        "word2vec-binary": len(content) - 1,
        "word2vec-text": content.rfind(b".") + 5,
    }
    for size in range(min_valid_sizes.get(format, len(content))):
        path.write_bytes(content[:size])
        with pytest.raises(NatmalError):
            Vectors.load(path)


@pytest.mark.parametrize("compression", [None, "gz", "zip"])
@pytest.mark.parametrize("format", FORMATS)
@given(
    st.lists(
        st.tuples(st.integers(0, 999), st.integers(0, 2), st.binary(max_size=3)),
        min_size=1,
        max_size=3,
    )
)
def test_load_handles_corrupt_file_in_bounded_memory(path, format, compression, edits):
    content = bytearray(serialize_vectors(path, format, compression))
    for offset, removed_count, inserted in edits:
        offset %= len(content)
        content[offset : offset + removed_count] = inserted
    path.write_bytes(content)
    tracemalloc.start()
    try:
        with contextlib.suppress(NatmalError), warnings.catch_warnings():
            warnings.simplefilter("ignore", NatmalWarning)
            vectors = Vectors.load(path)
            assert all(-1 <= score <= 1 for _, score in vectors.most_similar(np.ones(vectors.dim)))
        assert tracemalloc.get_traced_memory()[1] < 30e6
    finally:
        tracemalloc.stop()
