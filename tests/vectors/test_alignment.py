import numpy as np
import pytest
from scipy.linalg import orthogonal_procrustes

from natmal import LSA, NatmalWarning, Vectors
from natmal.errors import InputError
from natmal.vectors.storage.vector_data import LsaParameters

RNG = np.random.default_rng(0)
MATRIX = RNG.normal(size=(300, 8))
ROTATION = np.linalg.qr(RNG.normal(size=(8, 8)))[0]
WORDS = [f"w{n}" for n in range(300)]
SOURCE = Vectors(WORDS, MATRIX, counts=range(300, 0, -1))


def normalize_rows(matrix):
    return matrix / np.linalg.norm(matrix, axis=1, keepdims=True)


def test_rotation_matches_scipy_on_shared_words():
    noisy_matrix = MATRIX @ ROTATION + np.random.default_rng(1).normal(size=MATRIX.shape) / 2
    alignment = SOURCE.align(Vectors(WORDS[:99:-1], noisy_matrix[:99:-1]))
    expected = orthogonal_procrustes(
        normalize_rows(MATRIX[100:]), normalize_rows(noisy_matrix[100:])
    )[0]
    np.testing.assert_allclose(alignment.rotation, expected, atol=1e-5)
    np.testing.assert_allclose(alignment.vectors.matrix, MATRIX @ expected, atol=1e-4)
    assert alignment.vectors.words == SOURCE.words
    assert np.array_equal(alignment.vectors.counts, SOURCE.counts)


def test_moved_sorts_by_cosine_and_excludes_zero_rows():
    target_matrix = MATRIX @ ROTATION
    target_matrix[200] *= -1
    target_matrix[7] = target_matrix[8]
    target_matrix[3] = 0
    alignment = SOURCE.align(Vectors(WORDS, target_matrix))
    assert [word for word, _ in alignment.moved(2)] == ["w200", "w7"]
    assert alignment.moved(1, restrict_vocab=100)[0][0] == "w7"


def test_dictionary_alignment_generalizes_to_other_words():
    padded_matrix = np.pad(MATRIX @ ROTATION, [(0, 0), (0, 3)])
    target = Vectors([f"말{n}" for n in range(300)], padded_matrix)
    alignment = SOURCE.align(target, {f"w{n}": f"말{n}" for n in range(20)} | {"w50": "없음"})
    assert alignment.skipped == 1
    assert target.most_similar(alignment.vectors["w250"])[0] == ("말250", pytest.approx(1))


def test_align_rejects_disjoint_vocabularies():
    with pytest.raises(InputError, match="share no words"):
        SOURCE.align(Vectors(["other"], MATRIX[:1]))


def test_align_rejects_target_with_fewer_dimensions():
    with pytest.raises(InputError, match="8 dimensions cannot be rotated into 4"):
        SOURCE.align(Vectors(WORDS, MATRIX[:, :4]))


def test_align_warns_about_too_few_pairs():
    with pytest.warns(NatmalWarning, match="3 pairs do not determine a rotation"):
        SOURCE.align(Vectors(WORDS[:3], MATRIX[:3]))


def test_replace_fields_warns_when_new_matrix_invalidates_lsa_state():
    latent = LsaParameters(np.ones(300, "f4"), np.ones(8, "f4"))
    source = SOURCE.replace_fields(latent=latent).replace_fields(settings={"method": "lsa"})
    assert source.latent is latent
    with pytest.warns(NatmalWarning, match="no LSA state") as warnings:
        assert source.replace_fields(matrix=-MATRIX).latent is None
    assert warnings[0].filename == __file__


def test_aligned_lsa_model_keeps_topics_and_rotates_documents(tmp_path):
    rng = np.random.default_rng(2)
    documents = [" ".join(rng.choice(WORDS[:40], 12)) for _ in range(60)]
    original = LSA(dim=5, min_count=1).fit(documents)
    first = original.vectors.align(SOURCE)
    second = first.vectors.align(Vectors(WORDS, rng.normal(size=(300, 11))))
    second.vectors.save(tmp_path / "aligned.safetensors")
    aligned = LSA.load(tmp_path / "aligned.safetensors")
    assert np.array_equal(aligned.singular_values, original.singular_values)
    for terms, expected_terms in zip(aligned.top_terms(), original.top_terms(), strict=True):
        assert dict(terms) == pytest.approx(dict(expected_terms), abs=1e-5)
    expected = original.transform(documents) @ first.rotation @ second.rotation
    np.testing.assert_allclose(aligned.transform(documents), expected, atol=1e-5)
