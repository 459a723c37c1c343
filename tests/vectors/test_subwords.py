"""Out-of-vocabulary words in queries, and after saving and aligning."""

import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from natmal import NatmalWarning, Vectors
from natmal.errors import InputError, UnknownWordError
from natmal.io import container
from natmal.io.binary_source import open_source
from natmal.text.tokenizer import Tokenizer
from natmal.vectors.formats import native
from natmal.vectors.storage.subword_hashing import NgramHasher
from natmal.vectors.storage.subwords import Subwords

V1_FIXTURE_PATH = Path(__file__).parent / "formats/fixtures/vectors-v1-ngrams.safetensors"
WORDS = ["river", "lake", "water", "bridge", "market", "money", "trader", "강물"]
OOV_WORDS = ["rivers", "lakes", "강물에"]


@pytest.fixture
def vectors():
    rng, ngrams = np.random.default_rng(0), NgramHasher(3, 5, 1_000_000, jamo=True)
    buckets = np.unique(ngrams.hash_words(WORDS)[0])
    rows = rng.integers(40, size=len(buckets), dtype=np.int32)
    return Vectors(
        WORDS,
        rng.normal(size=(len(WORDS), 6)),
        counts=range(len(WORDS), 0, -1),
        tokenizer=Tokenizer("words"),
        subwords=Subwords(ngrams, rng.standard_normal((40, 6), np.float32), buckets, rows),
    )


@pytest.fixture
def expanded_vectors(vectors):
    """An oracle: `vectors` with the out-of-vocabulary words composed by a plain loop."""
    subwords, means = vectors.subwords, []
    bucket_vectors = dict(zip(subwords.buckets, subwords.matrix[subwords.rows], strict=True))
    for word in OOV_WORDS:
        buckets = subwords.ngrams.hash_words([word])[0]
        means.append(
            np.mean([bucket_vectors.get(bucket, np.zeros(6)) for bucket in buckets], axis=0)
        )
    counts = [*vectors.counts, 0, 0, 0]
    return Vectors(
        WORDS + OOV_WORDS, [*vectors.matrix, *means], counts=counts, tokenizer=vectors.tokenizer
    )


def test_oov_word_is_mean_of_its_ngrams(vectors, expanded_vectors):
    words = ["lake", "Rivers", *OOV_WORDS, "\u1100\u1161\u11bc물에"]
    np.testing.assert_allclose(vectors[words], expanded_vectors[words], atol=1e-6)
    assert "rivers" not in vectors


@pytest.mark.parametrize("word", ["xyzzy", ""])
def test_word_without_known_ngram_is_unknown(vectors, word):
    with pytest.raises(UnknownWordError, match=repr(word)):
        vectors[["rivers", word]]


def test_overlong_word_is_rejected(vectors):
    with pytest.raises(InputError, match="limit is 10,000"):
        vectors["river" * 100_000]


def test_embed_rejects_non_finite_ngram_vector(vectors):
    vectors.subwords.matrix[:] = np.nan
    with pytest.raises(InputError, match="not finite"):
        vectors.embed(["rivers"])


def test_all_queries_accept_oov_words(vectors, expanded_vectors):
    def run_queries(model):
        options = {"topn": 4, "restrict_vocab": len(WORDS)}
        rankings = [
            model.most_similar(["rivers", "money"], ["lakes"], **options),
            model.most_similar_cosmul(["rivers", "money"], ["lakes"], **options),
            *model.nearest(["lake", *OOV_WORDS], **options),
            [(model.doesnt_match(["lake", *OOV_WORDS]), model.similarity("rivers", "강물에"))],
        ]
        return [
            (word, pytest.approx(score, abs=1e-5))
            for ranking in rankings
            for word, score in ranking
        ]

    assert run_queries(vectors) == [
        (word, score.expected) for word, score in run_queries(expanded_vectors)
    ]


@pytest.mark.parametrize("weighting", ["mean", "sif"])
def test_embed_composes_oov_words_and_skips_unknown_words(vectors, expanded_vectors, weighting):
    texts = ["Rivers and lakes, water, rivers", "강물에", "money", "", "xyzzy"]
    with pytest.warns(NatmalWarning, match="Skipped 2 of 8 words"):
        actual = vectors.embed(texts, weighting)
    with pytest.warns(NatmalWarning):
        np.testing.assert_allclose(actual, expanded_vectors.embed(texts, weighting), atol=1e-6)
    np.testing.assert_allclose(vectors.embed(["lake"]), vectors[["lake"]])


def test_similarity_evaluation_composes_oov_words(vectors, expanded_vectors, tmp_path):
    pairs = ["rivers lake 3", "lakes money 1", "water bridge 2", "강물에 lake 5", "xyzzy lake 4"]
    (tmp_path / "pairs.txt").write_text("\n".join(pairs))
    (score,) = vectors.evaluate(tmp_path / "pairs.txt")
    assert score.answered == 4
    assert [score] == expanded_vectors.evaluate(tmp_path / "pairs.txt")


@pytest.mark.parametrize(
    ("dtype", "tolerance"), [("float32", 0), ("float16", 1e-3), ("int8", 1e-2)]
)
def test_oov_vectors_are_preserved_after_limit_and_resave(vectors, dtype, tolerance, tmp_path):
    vectors.save(tmp_path / "first", dtype=dtype)
    first = Vectors.load(tmp_path / "first", limit=2)
    first.save(tmp_path / "second")
    for loaded in (first, Vectors.load(tmp_path / "second")):
        np.testing.assert_allclose(loaded[OOV_WORDS], vectors[OOV_WORDS], rtol=0, atol=tolerance)
        assert loaded["water"].any()


def test_align_rotates_ngram_vectors(vectors, tmp_path):
    rotation = np.linalg.qr(np.random.default_rng(1).normal(size=(7, 7)))[0][:6]
    vectors.save(tmp_path / "small", dtype="int8")
    aligned = Vectors.load(tmp_path / "small").align(Vectors(WORDS, vectors.matrix @ rotation))
    np.testing.assert_allclose(aligned.vectors[OOV_WORDS], vectors[OOV_WORDS] @ rotation, atol=2e-2)


@pytest.mark.parametrize(
    ("name", "corrupt_tensor"),
    [
        ("ngram_rows", lambda rows: rows + 40),
        ("ngram_rows", lambda rows: rows[1:]),
        ("ngram_buckets", lambda buckets: -buckets),
        ("ngram_buckets", lambda buckets: buckets.astype(np.float32)),
        ("ngram_vectors", lambda matrix: matrix[:, 1:]),
        ("ngram_scales", lambda scales: scales[1:]),
    ],
)
def test_load_rejects_inconsistent_ngram_tensors(vectors, name, corrupt_tensor, tmp_path):
    vectors.save(tmp_path / "valid", dtype="int8")
    with open_source(tmp_path / "valid") as source, (tmp_path / "corrupt").open("wb") as file:
        stored = container.read(source, native.KIND, native.VERSION)
        container.write(
            file,
            replace(stored, tensors=stored.tensors | {name: corrupt_tensor(stored.tensors[name])}),
        )
    with pytest.raises(InputError, match="do not match"):
        Vectors.load(tmp_path / "corrupt")


def test_version_1_fixture_composes_same_vectors():
    """This file must never be regenerated: it represents the files that users have."""
    vectors = Vectors.load(V1_FIXTURE_PATH)
    expected = [[0.1072, -0.0919, -1.9456], [0.0596, -0.0511, -1.0809], [1.9308, 0.6385, 0.1824]]
    np.testing.assert_allclose(vectors[["river", "Rivers", "강물에"]], expected, atol=1e-4)


def test_oov_query_imports_no_heavy_library():
    code = (
        f"from natmal.cli.main import main; main(['similar', {str(V1_FIXTURE_PATH)!r}, 'rivers']);"
        "import sys; print({'numba', 'scipy', 'sklearn'} & set(sys.modules))"
    )
    lines = subprocess.check_output([sys.executable, "-c", code], text=True).splitlines()
    assert len(lines) > 1
    assert lines[-1] == "set()"
