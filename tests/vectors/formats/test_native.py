import json
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy

from natmal import LSA, Vectors
from natmal.errors import InputError, OutputError, SettingError
from natmal.io import container
from natmal.io.binary_source import open_source
from natmal.text.tokenizer import Tokenizer
from natmal.vectors.formats import native
from natmal.vectors.storage.subword_hashing import NgramHasher
from natmal.vectors.storage.subwords import Subwords
from natmal.vectors.storage.vector_data import LsaParameters

FIXTURES = Path(__file__).with_name("fixtures")


@pytest.fixture
def vectors():
    matrix = np.random.default_rng(0).normal(size=(3, 5))
    return Vectors(
        ["river", "호수", "new\nyork"],
        matrix,
        counts=[9, 5, 2],
        tokenizer=Tokenizer("words", stop_words=["the"]),
        settings={"method": "cbow", "loss": [0.5, 0.25]},
    )


def write_container(path, stored):
    with path.open("wb") as file:
        container.write(file, stored)
    return path


@pytest.mark.parametrize("dtype", native.DTYPES)
def test_load_reads_version_1_fixture(dtype):
    """These files must never be regenerated: they represent the files that users have."""
    loaded = Vectors.load(FIXTURES / f"vectors-v1-{dtype}.safetensors")
    assert loaded.words == ("river", "호수", "new_york", "호\udcec")
    assert loaded.matrix.tolist() == [[127, 0, -1], [63.5, 0.5, 0], [0, 0, 0], [-254, 2, 4]]
    assert loaded.counts.tolist() == [9, 5, 3, 1]
    assert loaded.settings == {"method": "skipgram", "dim": 3, "loss": [0.5, 0.25]}
    assert list(loaded.tokenizer.tokenize(["The River, New York"])) == [["river", "new_york"]]


def test_save_and_load_preserve_all_fields(tmp_path, vectors):
    vectors.save(tmp_path / "model")
    loaded = Vectors.load(tmp_path / "model")
    assert (loaded.words, loaded.settings) == (vectors.words, vectors.settings)
    assert loaded.tokenizer.to_dict() == vectors.tokenizer.to_dict()
    assert np.array_equal(loaded.matrix, vectors.matrix)
    assert loaded.counts.tolist() == [9, 5, 2]
    assert loaded.matrix.flags.aligned


def test_loaded_vectors_are_unaffected_by_save_to_same_path(tmp_path, vectors):
    vectors.save(tmp_path / "model")
    loaded = Vectors.load(tmp_path / "model")
    loaded.save(tmp_path / "model", dtype="int8")
    assert np.array_equal(loaded.matrix, vectors.matrix)


def test_safetensors_library_reads_and_rewrites_file(tmp_path, vectors):
    vectors.save(tmp_path / "original")
    tensors = safetensors.numpy.load_file(tmp_path / "original")
    assert np.array_equal(tensors["vectors"], vectors.matrix)
    assert json.loads(tensors["words.json"].tobytes()) == list(vectors.words)
    with safetensors.safe_open(tmp_path / "original", "np") as file:
        safetensors.numpy.save_file(tensors, tmp_path / "rewritten", file.metadata())
    assert np.array_equal(Vectors.load(tmp_path / "rewritten").matrix, vectors.matrix)


@pytest.mark.parametrize("format", ["safetensors", "word2vec-binary", "word2vec-text"])
def test_save_omits_row_padding(tmp_path, format):
    padded = np.arange(32, dtype="f4").reshape(2, 16)
    Vectors("ab", padded[:, :3], copy=False).save(tmp_path / "model", format)
    assert Vectors.load(tmp_path / "model").matrix.tolist() == [[0, 1, 2], [16, 17, 18]]


@pytest.mark.parametrize(
    ("dtype", "tolerance", "size_ratio"), [("float16", 5e-4, 0.52), ("int8", 4e-3, 0.28)]
)
def test_quantized_dtypes_reduce_size_within_tolerance(tmp_path, dtype, tolerance, size_ratio):
    matrix = np.random.default_rng(0).normal(size=(50, 300)) * np.logspace(-2, 2, 50)[:, None]
    Vectors(map(str, range(50)), matrix).save(tmp_path / "small", dtype=dtype)
    loaded = Vectors.load(tmp_path / "small")
    assert loaded.matrix.dtype == np.float32
    assert (abs(loaded.matrix - matrix).max(axis=1) <= tolerance * abs(matrix).max(axis=1)).all()
    assert (tmp_path / "small").stat().st_size < size_ratio * matrix.size * 4


def test_save_rejects_unrepresentable_content(tmp_path):
    with pytest.raises(InputError, match="'b' has a number that is not finite"):
        Vectors("ab", [[1], [np.nan]], copy=False).save(tmp_path / "model")
    with pytest.raises(OutputError, match="float16 cannot represent"):
        Vectors("a", [[-1e5]]).save(tmp_path / "model", dtype="float16")
    with pytest.raises(SettingError, match="can store int8"):
        Vectors("a", [[1]]).save(tmp_path / "model.bin", dtype="int8")
    with pytest.raises(OutputError, match="JSON"):
        Vectors("a", [[1]], settings={"loss": np.nan}).save(tmp_path / "model")
    assert not list(tmp_path.iterdir())


def test_load_names_reason_for_incompatible_file(tmp_path):
    newer = write_container(tmp_path / "newer", container.Container("vectors", native.VERSION + 1))
    with pytest.raises(InputError, match="newer natmal"):
        Vectors.load(newer)
    with pytest.raises(InputError, match="'classifier', not 'vectors'"):
        Vectors.load(write_container(tmp_path / "other", container.Container("classifier", 1)))
    safetensors.numpy.save_file({"weight": np.eye(2)}, tmp_path / "foreign")
    with pytest.raises(InputError, match="natmal did not write"):
        Vectors.load(tmp_path / "foreign")


def test_load_detects_changed_word(tmp_path, vectors):
    vectors.save(tmp_path / "model")
    (tmp_path / "model").write_bytes((tmp_path / "model").read_bytes().replace(b"river", b"rover"))
    with pytest.raises(InputError, match="checksum"):
        Vectors.load(tmp_path / "model")


@pytest.fixture
def complete_vectors(vectors):
    """Vectors with every optional tensor."""
    indices = np.arange(4, dtype=np.int32)
    ngram_matrix = np.random.default_rng(1).standard_normal((4, 5), np.float32)
    return vectors.replace_fields(
        subwords=Subwords(NgramHasher(2, 3, 6), ngram_matrix, indices, indices),
        latent=LsaParameters(np.ones(3, "f4"), np.ones(5, "f4")),
    )


def read_container(path):
    with open_source(path) as source:
        return container.read(source, "vectors", 1)


def test_save_writes_specified_keys(tmp_path, complete_vectors):
    complete_vectors.save(tmp_path / "model", dtype="int8")
    stored = read_container(tmp_path / "model")
    assert set(stored.strings) == {"words"}
    assert set(stored.tensors) == {
        *("vectors", "scales", "counts", "lsa_idf", "lsa_singular_values"),
        *("ngram_vectors", "ngram_scales", "ngram_buckets", "ngram_rows"),
    }
    assert set(stored.metadata) == {"tokenizer", "settings", "ngrams"}
    assert stored.metadata["ngrams"] == {
        "min_n": 2,
        "max_n": 3,
        "buckets": 6,
        "jamo": False,
        "encoding": "utf-8",
        "pruned": False,
    }


def test_load_reads_rotated_lsa_fixture():
    model = LSA.load(FIXTURES / "vectors-v1-rotated-lsa.safetensors")
    assert model.singular_values.tolist() == [4, 1]
    assert model.top_terms() == [[("river", 1)], [("호수", 1)]]
    np.testing.assert_allclose(model.transform(["river 호수"]), [[0, 0.6, -0.8]], atol=1e-6)


def test_save_hides_rotated_lsa_state_from_readers_of_unrotated_state(tmp_path):
    Vectors.load(FIXTURES / "vectors-v1-rotated-lsa.safetensors").save(tmp_path / "model")
    expected = {"vectors", "rotated_lsa_idf", "rotated_lsa_singular_values", "rotated_lsa_axes"}
    assert set(read_container(tmp_path / "model").tensors) == expected


def test_load_ignores_unknown_fields_and_tensors(tmp_path, complete_vectors):
    complete_vectors.save(tmp_path / "model")
    stored = read_container(tmp_path / "model")
    for fields in (stored.metadata, stored.metadata["ngrams"], stored.metadata["tokenizer"]):
        fields["extra"] = 1
    stored.tensors["ngram_extra"] = np.ones(2)
    loaded = Vectors.load(write_container(tmp_path / "extended", stored))
    np.testing.assert_array_equal(
        loaded[["river", "rivers"]], complete_vectors[["river", "rivers"]]
    )


@pytest.mark.parametrize("dtype", native.DTYPES)
def test_load_detects_bit_flip_in_any_tensor_byte(tmp_path, complete_vectors, dtype):
    complete_vectors.save(path := tmp_path / "model", dtype=dtype)
    content, rng = path.read_bytes(), np.random.default_rng(0)
    for offset in range(8 + int.from_bytes(content[:8], "little"), len(content)):
        corrupt = bytearray(content)
        corrupt[offset] ^= 1 << int(rng.integers(8))
        path.write_bytes(corrupt)
        with pytest.raises(InputError, match="checksum"):
            Vectors.load(path)


def test_int8_file_is_not_dequantized_by_queries(tmp_path):
    matrix = np.random.default_rng(0).standard_normal((8000, 1000), np.float32)
    Vectors(range(len(matrix)), matrix).save(tmp_path / "model", dtype="int8")
    tracemalloc.start()
    loaded = Vectors.load(tmp_path / "model")
    loaded.most_similar(0), loaded.nearest([1, 2]), loaded.embed(["3 4"]), loaded[5]
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < 0.6 * matrix.nbytes


@pytest.mark.parametrize(
    "query",
    [
        lambda v: v[7],
        lambda v: v[[7, 3]],
        lambda v: v.most_similar([1, 2], [3], topn=None),
        lambda v: v.most_similar(1, topn=None, restrict_vocab=20),
        lambda v: v.most_similar_cosmul([1, 2], [3], topn=None),
        lambda v: np.array(v.nearest([0, 1, 2], 3), float),
        lambda v: np.array(v.nearest(range(30), 3), float),  # more queries than dimensions
        lambda v: v.embed(["0 1 2", "9"], "sif"),
    ],
)
def test_int8_queries_match_dequantized_matrix(tmp_path, monkeypatch, query):
    monkeypatch.setattr("natmal.vectors.storage.matrix_storage._DEQUANTIZATION_BLOCK_SIZE", 64)
    matrix = np.random.default_rng(0).normal(size=(50, 8)) * np.arange(50)[:, None]
    Vectors(range(50), matrix).save(tmp_path / "model", dtype="int8")
    tensors = safetensors.numpy.load_file(tmp_path / "model")
    dense_vectors = Vectors(range(50), tensors["vectors"] * tensors["scales"][:, None])
    actual = query(Vectors.load(tmp_path / "model"))
    np.testing.assert_allclose(actual, query(dense_vectors), rtol=1e-4, atol=1e-6)


def test_load_reads_version_1_fixture_with_checksums():
    """This file must never be regenerated: it represents the files that users have."""
    path = FIXTURES / "vectors-v1-checksums.safetensors"
    assert container.verify_file(path) is True
    assert Vectors.load(path)["river"].tolist() == [127, 0, -1]
