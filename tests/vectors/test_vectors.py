import pickle
import subprocess
import sys
import tracemalloc
import unicodedata

import numpy as np
import pytest
from gensim.models import KeyedVectors

from natmal import NatmalWarning, Vectors
from natmal.errors import InputError, SettingError, UnknownWordError
from natmal.text.tokenizer import Tokenizer
from natmal.vectors import search

RNG = np.random.default_rng(0)
MATRIX = (RNG.normal(size=(3000, 20)) * RNG.uniform(0.1, 9, (3000, 1))).astype("f4")
WORDS = [f"w{n}" for n in range(len(MATRIX))]


@pytest.fixture(scope="module")
def natmal_vectors():
    return Vectors(WORDS, MATRIX)


@pytest.fixture(scope="module")
def gensim_vectors():
    vectors = KeyedVectors(MATRIX.shape[1])
    vectors.add_vectors(WORDS, MATRIX)
    return vectors


def assert_same_ranking(actual, expected):
    assert [word for word, _ in actual] == [word for word, _ in expected]
    assert dict(actual) == pytest.approx(dict(expected), rel=1e-4, abs=1e-6)


@pytest.mark.parametrize(
    "query",
    [
        {"positive": "w1"},
        {"positive": ["w1", "w2"], "negative": ["w3"], "topn": 3},
        {"negative": "w3"},
        {"positive": MATRIX[5]},
        {"positive": [MATRIX[5], "w6"], "negative": [MATRIX[7]]},
        {"positive": [("w1", 2.0), "w2"], "negative": [("w3", -0.5)]},
        {"positive": "w2999", "restrict_vocab": 100},
        {"positive": "w1", "restrict_vocab": 5},
        {"positive": "w1", "topn": 0},
    ],
)
def test_most_similar_matches_gensim(natmal_vectors, gensim_vectors, query):
    assert_same_ranking(natmal_vectors.most_similar(**query), gensim_vectors.most_similar(**query))


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_most_similar_without_topn_matches_gensim(natmal_vectors, gensim_vectors):
    for method in ("most_similar", "most_similar_cosmul"):
        actual, expected = (
            getattr(v, method)(["w1", "w2"], topn=None) for v in (natmal_vectors, gensim_vectors)
        )
        np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=1e-6)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_cosmul_similarity_and_doesnt_match_agree_with_gensim(natmal_vectors, gensim_vectors):
    query = ["w1", "w2"], ["w3"]
    assert_same_ranking(
        natmal_vectors.most_similar_cosmul(*query), gensim_vectors.most_similar_cosmul(*query)
    )
    assert natmal_vectors.similarity("w1", "w2") == pytest.approx(
        gensim_vectors.similarity("w1", "w2"), abs=1e-6
    )
    for start in range(0, 50, 5):
        words = WORDS[start : start + 5]
        assert natmal_vectors.doesnt_match(words) == gensim_vectors.doesnt_match(words)


def test_gensim_aliases_match_gensim(natmal_vectors, gensim_vectors):
    for call in (
        lambda v: v.get_vector("w1"),
        lambda v: v.get_vector("w1", norm=True),
        lambda v: v.get_normed_vectors(),
        lambda v: v.distance("w1", "w2"),
        lambda v: v.n_similarity(["w1", "w2"], ["w3", "w4", "w5"]),
    ):
        np.testing.assert_allclose(call(natmal_vectors), call(gensim_vectors), rtol=1e-4, atol=1e-6)
    assert_same_ranking(
        natmal_vectors.similar_by_word("w1", 3, 100), gensim_vectors.similar_by_word("w1", 3, 100)
    )
    assert_same_ranking(
        natmal_vectors.similar_by_vector(MATRIX[5]), gensim_vectors.similar_by_vector(MATRIX[5])
    )
    for word in WORDS[:10]:
        assert (
            len(
                {
                    v.most_similar_to_given(word, WORDS[10:99])
                    for v in (natmal_vectors, gensim_vectors)
                }
            )
            == 1
        )
    with pytest.raises(SettingError, match="at least one word"):
        natmal_vectors.n_similarity(["w1"], [])


@pytest.mark.parametrize("binary", [False, True])
def test_word2vec_format_aliases_round_trip_with_any_extension(natmal_vectors, tmp_path, binary):
    path = tmp_path / "vectors.w2v"
    natmal_vectors.save_word2vec_format(path, binary=binary)
    for vectors_class in (Vectors, KeyedVectors):
        loaded = vectors_class.load_word2vec_format(path, binary=binary, limit=7)
        assert list(loaded.index_to_key) == WORDS[:7]
        np.testing.assert_array_equal(loaded.vectors, MATRIX[:7])


@pytest.mark.parametrize("topn", [1, 10, 4000])
def test_nearest_matches_full_sort_across_tiles(natmal_vectors, monkeypatch, topn):
    monkeypatch.setattr(search, "_TILE_SIZE", 2000)
    unit_vectors = MATRIX / np.linalg.norm(MATRIX.astype("f8"), axis=1, keepdims=True)
    for row, actual in enumerate(natmal_vectors.nearest(WORDS[:30], topn)):
        scores = np.delete(unit_vectors @ unit_vectors[row], row)
        assert [score for _, score in actual] == pytest.approx(
            np.sort(scores)[::-1][:topn], abs=1e-6
        )
        assert actual[0][0] == np.delete(WORDS, row)[scores.argmax()]
        assert len(dict(actual)) == len(actual)


def test_nearest_accepts_matrix_and_empty_list(natmal_vectors):
    assert [actual[0][0] for actual in natmal_vectors.nearest(MATRIX[:3], 1)] == WORDS[:3]
    assert natmal_vectors.nearest([]) == []


def test_nearest_uses_bounded_memory():
    vectors = Vectors(map(str, range(30_000)), np.random.default_rng(0).normal(size=(30_000, 4)))
    queries = np.vstack([vectors.matrix[:1000], np.zeros((1000, 4))])  # zeros tie with every row
    tracemalloc.start()
    vectors.nearest(queries, 1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 60e6  # the full score matrix would take 240 MB


def test_most_similar_breaks_ties_by_row_order():
    vectors = Vectors(WORDS, np.ones((len(WORDS), 1)))
    assert vectors.most_similar("w1", topn=3) == [("w0", 1), ("w2", 1), ("w3", 1)]


def test_zero_row_has_zero_similarity():
    vectors = Vectors(["<pad>", "river", "lake"], [[0, 0], [1, 0], [1, 1]])
    assert vectors.similarity("<pad>", "<pad>") == 0
    assert vectors.most_similar("<pad>") == [("river", 0), ("lake", 0)]
    assert vectors.most_similar("river")[1] == ("<pad>", 0)


@pytest.mark.parametrize("scale", [1e-30, 1, 1e30])
def test_cosines_are_at_most_one_at_any_scale(scale):
    vectors = Vectors(WORDS[:200], MATRIX[:200] * scale)
    scores = [actual[0][1] for actual in vectors.nearest(vectors.matrix, 1)]
    scores += [vectors.similarity(word, word) for word in vectors]
    assert 1 - 1e-6 < min(scores) <= max(scores) <= 1


def test_matrix_is_immutable():
    matrix = np.array([[1, 0], [1, 1]], "f4")
    vectors = Vectors("ab", matrix)
    initial_neighbors = vectors.most_similar("a")
    matrix *= 5
    vectors["b"][0] = 9
    with pytest.raises(ValueError, match="read-only"):
        vectors.matrix[1] *= 2
    with pytest.raises(AttributeError):
        vectors.matrix = matrix
    with pytest.raises(ValueError, match="read-only"):
        pickle.loads(pickle.dumps(vectors)).matrix[1] *= 2
    assert vectors.most_similar("a") == initial_neighbors


def test_constructor_without_copy_shares_matrix():
    padded_matrix = np.ones((2, 16), "f4")
    assert np.shares_memory(Vectors("ab", padded_matrix[:, :3], copy=False).matrix, padded_matrix)


@pytest.mark.parametrize(
    ("query_word", "suggestion"), [("rivre", "river"), ("RIVER", "river"), ("서율", "서울")]
)
def test_unknown_word_error_suggests_spellings(query_word, suggestion):
    vectors = Vectors(["lake", "river", "서울"], np.eye(3))
    queries = [
        lambda: vectors[query_word],
        lambda: vectors.similarity("lake", query_word),
        lambda: vectors.most_similar("lake", query_word),
        lambda: vectors.nearest(["lake", query_word]),
        lambda: vectors.doesnt_match(["lake", "river", query_word]),
    ]
    for query in queries:
        with pytest.raises(UnknownWordError, match=f"Did you mean '{suggestion}'\\?") as error_info:
            query()
    assert str(pickle.loads(pickle.dumps(error_info.value))) == str(error_info.value)


def test_indices_match_any_unicode_normal_form():
    seoul, korea = (unicodedata.normalize("NFD", word) for word in ("서울", "한국"))
    vectors = Vectors([seoul, "한국"], np.eye(2))
    assert vectors.indices(["서울", seoul, "한국", korea, "부산"]).tolist() == [0, 0, 1, 1, -1]


def test_batch_lookup_is_equal_before_and_after_indexing():
    vectors = Vectors(WORDS, MATRIX, tokenizer=Tokenizer("words"))
    for start in range(4):
        rows = [*range(start, 3000, 100), start]
        np.testing.assert_array_equal(vectors[[*(f"w{n}" for n in rows), "W9"]], MATRIX[[*rows, 9]])
    with pytest.raises(UnknownWordError, match="'other'"):
        Vectors(WORDS, MATRIX)[[*WORDS[:20], "other"]]


def test_index_prefers_exact_key_to_normalized_word():
    vectors = Vectors(["us", "US", "new_york"], np.eye(3), tokenizer=Tokenizer("words"))
    assert [vectors.index(word) for word in ("US", "Us", "New York")] == [1, 0, 2]
    assert "Us" in vectors
    assert "Us" not in Vectors(["us"], [[1]])


@pytest.mark.parametrize(
    ("invalid_call", "message"),
    [
        (lambda: Vectors("ab", np.eye(3)), "a row for each of the 2 words"),
        (lambda: Vectors("aa", np.eye(2)), "'a' occurs 2 times"),
        (lambda: Vectors("ab", [[1], [np.inf]]), "'b' has a number that is not finite"),
        (lambda: Vectors([1.5, 2], np.eye(2)), "must be a string"),
        (lambda: Vectors("ab", [[1], [1, 2]]), "array of numbers"),
        (lambda: Vectors("ab", np.eye(2), counts=[1]), "counts"),
        (lambda: Vectors("ab", np.eye(2)).most_similar(np.ones(3)), "vector of 2 numbers"),
        (lambda: Vectors("ab", np.eye(2)).most_similar([np.nan, 1]), "not finite"),
        (lambda: Vectors([1, "1"], np.eye(2)), "'1' occurs 2 times"),
        (lambda: Vectors("ab", np.eye(2)).index(None), "string or an integer id, not None"),
        (lambda: Vectors("ab", np.eye(2)).embed(["a"], tokenizer="word"), "A tokenizer is"),
        (lambda: Vectors("ab", np.eye(2)).most_similar(), "at least one"),
        (lambda: Vectors("ab", np.eye(2)).most_similar("a", topn=-1), "topn"),
        (lambda: Vectors("ab", np.eye(2)).embed("a b"), "list of texts"),
        (lambda: Vectors("ab", np.eye(2)).embed(["a"], "max"), "weighting"),
    ],
)
def test_invalid_arguments_raise_descriptive_errors(invalid_call, message):
    with pytest.raises((InputError, SettingError), match=message):
        invalid_call()


def test_embed_averages_known_words_and_warns_about_unknown():
    vectors = Vectors(["cat", "dog"], [[2, 0], [0, 4]], tokenizer=Tokenizer("words"))
    with pytest.warns(NatmalWarning, match=r"Skipped 2 of 6 words.* zeros: 2"):
        rows = vectors.embed(["Cat, dog, emu!", "", "emu", ["dog", "dog"]])
    assert rows.tolist() == [[1, 2], [0, 0], [0, 0], [0, 4]]
    assert vectors.embed([]).shape == (0, 2)
    assert vectors.embed(["cat|dog"], tokenizer=lambda text: text.split("|")).tolist() == [[1, 2]]


def test_embed_matches_sif_formula_across_batches():
    counts = np.arange(len(WORDS), 0, -1) ** 2
    texts = np.random.default_rng(0).integers(0, len(WORDS), (800, 100))
    weights = 1e-3 / (1e-3 + counts / counts.sum())
    rows = Vectors(WORDS, MATRIX, counts=counts).embed(
        [[WORDS[row] for row in text] for text in texts], "sif"
    )
    np.testing.assert_allclose(rows, (MATRIX * weights[:, None])[texts].mean(axis=1), atol=1e-5)


def test_sif_without_counts_uses_row_order_as_frequency():
    frequent_weight, rare_weight = Vectors(WORDS, np.ones((len(WORDS), 1))).embed(
        ["w0", "w2999"], "sif"
    )[:, 0]
    assert frequent_weight < 0.01 < 0.9 < rare_weight


def test_save_and_query_import_no_heavy_library(tmp_path):
    code = """if True:
        import sys
        from natmal import Vectors
        from natmal.cli.main import main
        from natmal.text.tokenizer import Tokenizer
        Vectors("ab", [[1, 0], [1, 1]], tokenizer=Tokenizer("words")).save(sys.argv[1])
        assert main(["similar", sys.argv[1], "A"]) == main(["eval", sys.argv[1]]) == 0
        assert not {"numba", "scipy", "sklearn"} & set(sys.modules)
    """
    subprocess.run([sys.executable, "-c", code, tmp_path / "model"], check=True)


def test_most_similar_accepts_mapping_of_weights(natmal_vectors):
    weights = {"w1": 2.0, "w2": -1.0}
    assert natmal_vectors.most_similar(weights) == natmal_vectors.most_similar(
        list(weights.items())
    )


def test_non_finite_row_affects_only_its_own_word():
    vectors = Vectors("abc", [[1, 2], [np.nan, 1], [3, 4]], copy=False)
    for _ in range(2):
        assert vectors["c"].tolist() == [3, 4]
        with pytest.raises(InputError, match="'b' has a number that is not finite"):
            vectors.similarity("a", "b")


def test_embed_averages_long_text(natmal_vectors):
    rows = np.random.default_rng(0).integers(100, size=50_000)
    texts = [[WORDS[row] for row in rows], WORDS[:2]]
    expected = [MATRIX[rows].mean(axis=0, dtype=float), MATRIX[:2].mean(axis=0)]
    np.testing.assert_allclose(natmal_vectors.embed(texts), expected, atol=1e-5)


def test_most_similar_with_zero_topn_is_empty():
    assert Vectors(["a", "b"], np.eye(2)).most_similar(np.ones(2), topn=0) == []


@pytest.mark.parametrize("word", WORDS[:5])
def test_most_similar_rejects_terms_that_cancel(natmal_vectors, word):
    with pytest.raises(InputError, match="cancel out"):
        natmal_vectors.most_similar(word, word)


@pytest.mark.parametrize("name", ["vectors.bin", "vectors.vec"])
def test_embed_is_unchanged_by_export_to_third_party_format(tmp_path, name):
    vectors = Vectors(["the", "cat", "sat"], np.eye(3), tokenizer=Tokenizer("words"))
    vectors.save(tmp_path / name)
    texts = ['The "cat" sat.', "CAT, cat, (sat)!"]
    np.testing.assert_array_equal(Vectors.load(tmp_path / name).embed(texts), vectors.embed(texts))


def test_embed_prefers_exact_then_unpunctuated_then_lowercase_token():
    vectors = Vectors(["U.S.", "US", "us"], np.eye(3))
    np.testing.assert_array_equal(vectors.embed(["U.S.", "US,", "Us"]), np.eye(3))


def test_embed_accepts_tokenizer_name():
    vectors = Vectors(["cat", "dog"], [[2, 0], [0, 4]])
    assert vectors.embed(["Cat/dog"], tokenizer="words").tolist() == [[1, 2]]
    assert vectors.tokenizer.kind == "space"


@pytest.mark.parametrize("to_id", [int, np.int64, np.uint16])
@pytest.mark.parametrize(
    "query",
    [
        lambda v, a, b, c: v[a].tolist(),
        lambda v, a, b, c: v[[a, b]].tolist(),
        lambda v, a, b, c: v[np.array([a, b])].tolist(),
        lambda v, a, b, c: (a in v, v.index(a), v.indices([b, c]).tolist()),
        lambda v, a, b, c: (v.similarity(a, b), v.distance(a, c), v.n_similarity([a], [b, c])),
        lambda v, a, b, c: v.most_similar(a),
        lambda v, a, b, c: v.most_similar([a, b], c),
        lambda v, a, b, c: v.most_similar(np.array([a, b])),  # as many ids as dimensions
        lambda v, a, b, c: v.most_similar([(a, 2), (b, 0.5)]),
        lambda v, a, b, c: v.most_similar({a: 2, b: -1}),
        lambda v, a, b, c: v.most_similar([a, v[b]]),
        lambda v, a, b, c: v.most_similar_cosmul([a, b], [c]),
        lambda v, a, b, c: (v.nearest([a, b]), v.similar_by_key(c)),
        lambda v, a, b, c: (v.doesnt_match([a, b, c]), v.most_similar_to_given(a, [b, c])),
        lambda v, a, b, c: v.get_vector(a, norm=True).tolist(),
        lambda v, a, b, c: v.embed([[a, b], [c]]).tolist(),
    ],
)
def test_integer_id_is_equivalent_to_decimal_string(query, to_id):
    vectors = Vectors(np.arange(1000, 1020), MATRIX[:20, :2])
    ids = [1003, 1007, 1011]
    assert query(vectors, *map(to_id, ids)) == query(vectors, *map(str, ids))


def test_integer_id_is_not_row_index():
    vectors = Vectors([7, 1], np.eye(2))
    assert (vectors.words, 0 in vectors, True in vectors) == (("7", "1"), False, False)
    with pytest.raises(UnknownWordError, match="'0' is not in the vocabulary"):
        vectors[0]


def test_replace_fields_preserves_other_fields():
    tokenizer = Tokenizer("words")
    vectors = Vectors("ab", np.eye(2), counts=[5, 3], tokenizer=tokenizer, settings={"dim": 2})
    scaled = vectors.replace_fields(matrix=2 * vectors.matrix)
    assert (scaled.words, scaled.counts.tolist()) == (("a", "b"), [5, 3])
    assert (scaled.tokenizer, scaled.settings) == (tokenizer, {"dim": 2})
    assert (scaled["a"].tolist(), vectors["a"].tolist()) == ([2, 0], [1, 0])


def test_replace_fields_validates_new_values():
    with pytest.raises(InputError, match="not finite"):
        Vectors("ab", np.eye(2)).replace_fields(matrix=[[1], [np.nan]])
