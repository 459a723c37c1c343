from pathlib import Path

import numpy as np
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer

from natmal import LSA, NatmalError, NatmalWarning, Vectors
from natmal.embeddings import lsa

DOCUMENTS = [
    "The cat chased the mouse.",
    "A cat and a dog are pets.",
    "The dog chased the cat, the cat ran.",
    "Stocks fell as the market closed.",
    "The market likes stocks and bonds.",
    "Bonds rose, stocks fell.",
]
NEW_DOCUMENTS = ["A dog, a mouse and a zebra", "", "BONDS!"]


@pytest.fixture
def model():
    return LSA(dim=4, min_count=1).fit(DOCUMENTS)


@pytest.fixture
def model_path(model, tmp_path):
    model.vectors.save(tmp_path / "lsa.safetensors")
    return tmp_path / "lsa.safetensors"


@pytest.mark.parametrize("block_size", [3, 1 << 18])
def test_results_match_exact_svd_of_sklearn_tfidf(block_size, monkeypatch):
    monkeypatch.setattr(lsa, "_BLOCK_ID_COUNT", block_size)
    model = LSA(dim=4, min_count=1).fit(DOCUMENTS)
    peer = TfidfVectorizer(token_pattern=r"\w+", vocabulary=model.vectors.words)
    matrix = peer.fit_transform(DOCUMENTS).toarray()
    _, values, components = np.linalg.svd(matrix)
    values, components = values[:4], components[:4].T
    components *= np.sign((components * model.vectors.matrix).sum(axis=0))
    np.testing.assert_allclose(model.singular_values, values, rtol=1e-5)
    np.testing.assert_allclose(model.vectors.matrix, components * values**0.5, atol=1e-4)
    np.testing.assert_allclose(model.document_vectors, matrix @ components, atol=1e-4)
    np.testing.assert_allclose(
        model.transform(NEW_DOCUMENTS), peer.transform(NEW_DOCUMENTS) @ components, atol=1e-4
    )
    for component, terms in zip(components.T, model.top_terms(3), strict=True):
        words, weights = zip(*terms, strict=True)
        np.testing.assert_allclose(weights, component[model.vectors.indices(words)], atol=1e-4)
        np.testing.assert_allclose(np.abs(weights), np.sort(abs(component))[:-4:-1], atol=1e-4)


def test_empty_documents_get_zero_rows(model):
    padded_model = LSA(dim=4, min_count=1).fit([None, *DOCUMENTS[:3], "", *DOCUMENTS[3:], ""])
    expected = np.insert(model.document_vectors, [0, 3, 6], 0, axis=0)
    np.testing.assert_allclose(padded_model.document_vectors, expected, atol=1e-5)


def test_transform_uses_training_tokenizer():
    texts = [f"{text} in New York" for text in DOCUMENTS]
    model = LSA(dim=3, min_count=2, phrases=True, stop_words=["the"]).fit(texts)
    assert any("_" in word for word in model.vectors)
    np.testing.assert_allclose(model.transform(texts), model.document_vectors, atol=1e-6)
    assert model.transform([]).shape == (0, 3)


def test_transform_uses_training_column_and_encoding(tmp_path):
    table = tmp_path / "news.tsv"
    rows = zip(["é b", "b c", "c é", "x y", "y z", "z é"], DOCUMENTS, strict=True)
    table.write_text("title\ttext\n" + "".join(f"{a}\t{b}\n" for a, b in rows), "cp850")
    model = LSA(dim=3, min_count=1, text_column="title", encoding="cp850").fit(table)
    np.testing.assert_allclose(model.transform(table), model.document_vectors, atol=1e-6)


def test_transform_warns_about_documents_without_known_words(model):
    with pytest.warns(NatmalWarning, match="documents with no known word: 1"):
        assert not model.transform(["", "zebra", "cat"])[1].any()
    assert not model.transform(["", None]).any()


def test_components_beyond_rank_are_zero():
    model = LSA(min_count=1).fit(DOCUMENTS)
    assert np.count_nonzero(model.singular_values) == len(DOCUMENTS)
    assert not model.document_vectors[:, len(DOCUMENTS) :].any()
    assert model.top_terms()[len(DOCUMENTS)] == []


def test_top_terms_excludes_zero_weights():
    texts = ["the cat sat on the mat", "the dog sat on the log", "cats and dogs play"]
    model = LSA(min_count=1).fit(texts)
    assert {word for word, _ in model.top_terms()[1]} == {"cats", "and", "dogs", "play"}
    with pytest.raises(NatmalError, match="topn"):
        model.top_terms(0)


def test_fit_rejects_single_document():
    with pytest.raises(NatmalError, match="each on its own line"):
        LSA(min_count=1).fit([" ".join(DOCUMENTS)])


def test_loaded_model_supports_transform_and_top_terms(model, model_path):
    loaded = LSA.load(model_path)
    np.testing.assert_array_equal(loaded.transform(NEW_DOCUMENTS), model.transform(NEW_DOCUMENTS))
    assert loaded.top_terms() == model.top_terms()
    assert len(Vectors.load(model_path, limit=3).latent.idf) == 3
    with pytest.raises(NatmalError, match="transform"):
        _ = loaded.document_vectors


def test_version_1_file_loads(model):
    old = LSA.load(Path(__file__).with_name("fixtures") / "vectors-v1-lsa.safetensors")
    # Signs and the last digits may differ between CPUs, so compare the documents' dot products.
    actual, expected = old.transform(DOCUMENTS), model.document_vectors
    np.testing.assert_allclose(actual @ actual.T, expected @ expected.T, atol=1e-4)


def test_load_rejects_other_vectors(model, tmp_path):
    with pytest.warns(NatmalWarning, match="fold in"):
        model.fit(DOCUMENTS, output_format="word2vec-text")
    model.vectors.save(tmp_path / "words.vec")
    with pytest.raises(NatmalError, match="not an LSA model"):
        LSA.load(tmp_path / "words.vec")


def test_topics_command_lists_top_terms(cli, model, model_path):
    topics = cli("topics", model_path, "-k", 2, "--json").json
    assert [topic["singular_value"] for topic in topics] == model.singular_values.tolist()
    assert [
        [(t["word"], t["score"]) for t in topic["terms"]] for topic in topics
    ] == model.top_terms(2)
    assert model.top_terms()[0][0][0] in cli("topics", model_path).out.splitlines()[0]


def test_topics_command_writes_vector_per_row(cli, model, model_path, tmp_path):
    table, output_path = tmp_path / "new.csv", tmp_path / "new.vec"
    table.write_text("id,body\n" + "".join(f'7,"{text}"\n' for text in NEW_DOCUMENTS))
    assert cli("topics", model_path, table, "-o", output_path, "--text-column", "body").status == 0
    assert Vectors.load(output_path).words == ("1", "2", "3")
    np.testing.assert_array_equal(Vectors.load(output_path).matrix, model.transform(NEW_DOCUMENTS))
    assert "-o OUT" in cli("topics", model_path, table).err
    assert "(--format) needs documents" in cli("topics", model_path, "--format", "glove").err
    assert "one of the inputs" in cli("topics", model_path, table, "-o", model_path).err
