import numpy as np
import pandas as pd
import pytest

from natmal import LSA, NatmalWarning, Vectors, refine
from natmal.errors import InputError, SettingError
from natmal.lexicon.wordnet.files import DEBIAN_WORDNET_DIRECTORY
from natmal.text.tokenizer import Tokenizer
from natmal.vectors.storage.subword_hashing import NgramHasher
from natmal.vectors.storage.subwords import Subwords

WORDS = ["good", "bad", "좋다", "싫다", "sofa", "couch", "ice_cream", "gelato", "car", "automobile"]


@pytest.fixture
def vectors():
    """Vectors in which each antonym pair is the closest pair of a cluster, as after training."""
    rng = np.random.default_rng(0)
    matrix = rng.normal(size=(300, 40))
    for pair_row, cluster_row in [(0, 100), (2, 200)]:
        matrix[pair_row : pair_row + 2] = matrix[pair_row] + 0.4 * rng.normal(size=(2, 40))
        matrix[cluster_row : cluster_row + 30] += matrix[pair_row : pair_row + 2].mean(axis=0)
    matrix[-1] = 0
    words = [*WORDS, *(f"w{row}" for row in range(len(WORDS), 300))]
    counts, settings = np.arange(300, 0, -1), {"method": "skipgram"}
    return Vectors(words, matrix, counts=counts, tokenizer=Tokenizer(), settings=settings)


def list_neighbors(vectors, word):
    return [neighbor for neighbor, _ in vectors.most_similar(word)]


def test_refine_separates_antonyms_within_their_cluster(vectors):
    pairs = [("good", "bad"), ("좋다", "싫다")]
    refined = refine(vectors, antonyms=pairs).vectors
    for pair, cluster_row in zip(pairs, (100, 200), strict=True):
        cluster_words = set(vectors.words[cluster_row : cluster_row + 30])
        for query, antonym in [pair, pair[::-1]]:
            assert list_neighbors(vectors, query)[0] == antonym
            assert set(list_neighbors(refined, query)) < cluster_words


def test_refine_moves_only_pairs_that_violate_margin(vectors):
    result = refine(vectors, synonyms=[("sofa", "couch"), ("good", "bad")])
    is_changed = (result.vectors.matrix != vectors.matrix).any(axis=1)
    assert np.flatnonzero(is_changed).tolist() == [4, 5]
    assert result.moved == 2


def test_refine_preserves_norms_and_metadata(vectors):
    refined = refine(vectors, synonyms=[("sofa", "couch"), ("good", "bad")]).vectors
    norms = [np.linalg.norm(matrix, axis=1) for matrix in (vectors.matrix, refined.matrix)]
    np.testing.assert_allclose(*norms, rtol=1e-5)
    assert (refined.words, refined.tokenizer.kind) == (vectors.words, "words")
    assert (refined.counts == vectors.counts).all()
    assert refined.settings == {
        "method": "skipgram",
        "refined": {"wordnet": False, "pull": 1.0, "push": 2.0, "synonyms": 2, "antonyms": 0},
    }


def test_report_counts_distinct_pairs_after_key_lookup(vectors):
    pairs = [("Ice Cream", "GELATO"), ("gelato", "ice_cream"), ("car", "car"), ("car", "zzz")]
    result = refine(vectors, synonyms=[*pairs, ("car", vectors.words[-1])])
    report = result.synonyms
    assert (report.pairs, report.skipped) == (1, 1)
    assert report.before == pytest.approx(vectors.similarity("ice_cream", "gelato"))
    assert report.after == pytest.approx(result.vectors.similarity("ice_cream", "gelato"))
    assert report.after > report.before + 0.3
    assert (result.antonyms.pairs, result.antonyms.after) == (0, None)


def test_refine_accepts_each_type_of_pair_source(vectors, tmp_path):
    pairs = [("sofa", "couch"), ("car", "automobile")]
    (tmp_path / "pair.csv").write_text("sofa,couch\n")
    expected = refine(vectors, synonyms=pairs).vectors.matrix
    for source in [
        {"sofa": "couch", "car": ["automobile"]},
        iter(pairs),
        np.array(pairs),
        pd.DataFrame(pairs),
        [tmp_path / "pair.csv", pairs[1]],
    ]:
        assert (refine(vectors, synonyms=source).vectors.matrix == expected).all()


def test_refine_accepts_integer_item_ids():
    item_vectors = Vectors(["7", "8", "9"], np.eye(3))
    assert refine(item_vectors, synonyms=pd.DataFrame([(7, 9)])).moved == 2


def test_zero_push_disables_antonyms(vectors):
    result = refine(vectors, synonyms=[("sofa", "couch")], antonyms=[("good", "bad")], push=0)
    assert (result.vectors["good"] == vectors["good"]).all()
    assert result.moved == 2


def test_conflicting_pair_counts_as_antonyms_with_warning(vectors):
    with pytest.warns(NatmalWarning, match="'good' and 'bad'"):
        result = refine(vectors, synonyms=[("bad", "good")], antonyms=[("good", "bad")])
    assert (result.synonyms.pairs, result.antonyms.pairs) == (0, 1)


@pytest.mark.usefixtures("wordnet")
def test_user_pairs_and_exclusions_override_wordnet(vectors):
    result = refine(
        vectors,
        wordnet_dir=DEBIAN_WORDNET_DIRECTORY,
        antonyms=[("couch", "sofa")],
        exclude=[("bad", "good")],
    )
    assert (result.synonyms.pairs, result.antonyms.pairs) == (1, 1)
    assert (result.vectors["good"] == vectors["good"]).all()
    assert result.vectors.similarity("car", "automobile") > vectors.similarity("car", "automobile")


@pytest.mark.usefixtures("wordnet")
def test_inflected_forms_follow_only_similar_lemmas():
    words = ["rise", "fall", "rises", "fell", "jam", "block", "james", "tables", "table"]
    axes = np.eye(10)
    matrix = axes[:9].copy()
    matrix[:2] += 2 * axes[9]
    matrix[2:4] = matrix[:2] + 0.5 * axes[2]
    matrix[7] += matrix[8]
    vectors = Vectors(words, matrix)
    refined = refine(
        vectors, wordnet_dir=DEBIAN_WORDNET_DIRECTORY, synonyms=[("jam", "block")]
    ).vectors
    assert refined.similarity("rises", "fell") < vectors.similarity("rises", "fell") - 0.2
    assert refined.similarity("fall", "fell") > vectors.similarity("fall", "fell") - 0.01
    assert (refined["jam"] != vectors["jam"]).any()
    assert (refined.matrix[6:] == vectors.matrix[6:]).all()


def test_fasttext_file_preserves_refined_and_out_of_vocabulary_vectors(tmp_path):
    rng = np.random.default_rng(0)
    subwords = Subwords(NgramHasher(3, 4, 50), rng.normal(size=(50, 8)).astype(np.float32))
    vectors = Vectors(WORDS, rng.normal(size=(10, 8)), subwords=subwords)
    refined = refine(vectors, synonyms=[("sofa", "couch")]).vectors
    refined.save(tmp_path / "refined.bin", "fasttext")
    loaded = Vectors.load(tmp_path / "refined.bin")
    np.testing.assert_allclose(loaded["sofa"], refined["sofa"], atol=1e-5)
    np.testing.assert_allclose(loaded["sofas"], vectors["sofas"], atol=1e-5)


def test_refined_lsa_model_transforms_documents_with_refined_vectors(tmp_path):
    texts = ["good sofa here", "bad couch there", "good car there"]
    original = LSA(dim=3, min_count=1).fit(texts)
    refine(original.vectors, synonyms=[("sofa", "couch")]).vectors.save(tmp_path / "refined")
    before, after = (
        Vectors(["sofa", "couch", "car"], model.transform(["sofa", "couch", "good car"]))
        for model in (original, LSA.load(tmp_path / "refined"))
    )
    assert after.similarity("sofa", "couch") > before.similarity("sofa", "couch") + 0.1
    assert np.array_equal(after["car"], before["car"])


@pytest.mark.parametrize(
    ("arguments", "error_type", "message"),
    [
        ({}, SettingError, "--wordnet"),
        ({"wordnet": True, "pull": -1}, SettingError, "--pull"),
        ({"synonyms": [("zzz", "car")]}, InputError, "lacks 'zzz'"),
        ({"synonyms": []}, InputError, "no pair"),
        ({"synonyms": [("car", "car")]}, InputError, "no pair to use"),
        ({"antonyms": [("a", "b", "c")]}, InputError, "pairs of two words"),
        ({"antonyms": 3}, InputError, "pairs of two words"),
        ({"antonyms": ("good", "bad")}, InputError, "list of pairs"),
        ({"antonyms": ["absent.csv"]}, InputError, "Cannot read absent.csv"),
    ],
)
def test_refine_rejects_invalid_arguments(vectors, arguments, error_type, message):
    with pytest.raises(error_type, match=message):
        refine(vectors, **arguments)


@pytest.mark.usefixtures("wordnet")
def test_refine_rejects_wordnet_for_vocabulary_without_english():
    with pytest.raises(InputError, match="WordNet contains English"):
        refine(Vectors(["좋다", "싫다"], np.eye(2)), wordnet=True)
