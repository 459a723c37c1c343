import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline, make_union

from natmal import BagOfWords, NatmalError
from natmal.text.tokenizer import Tokenizer

WORDS = st.sampled_from(
    ["a", "ab", "abc", "b", "안", "좋다", "좋다고", "😀", "antidisestablishment"]
)
TEXTS = st.lists(st.lists(WORDS, max_size=8).map(" ".join), min_size=1, max_size=8)
NGRAM_RANGES = st.tuples(st.integers(1, 3), st.integers(0, 2)).map(
    lambda pair: (pair[0], sum(pair))
)
WHITESPACE_TOKENIZATION = {"tokenizer": str.split, "token_pattern": None}


def assert_vectorizers_match(vectorizer, reference, texts, other_texts):
    try:
        expected = reference.fit_transform(texts)
    except ValueError:
        with pytest.raises(NatmalError, match="no words or n-grams"):
            vectorizer.fit(texts)
        return
    np.testing.assert_allclose(vectorizer.fit_transform(texts).toarray(), expected.toarray())
    np.testing.assert_allclose(
        vectorizer.transform(other_texts).toarray(), reference.transform(other_texts).toarray()
    )
    assert vectorizer.get_feature_names_out().tolist() == reference.get_feature_names_out().tolist()
    assert vectorizer.vocabulary_ == reference.vocabulary_


@given(TEXTS, TEXTS, NGRAM_RANGES, st.sampled_from([1, 2, 0.3]), st.sampled_from([1.0, 0.7, 3]))
def test_word_ngrams_match_scikit_learn(texts, other_texts, ngram_range, min_df, max_df):
    limits = {"min_df": min_df, "max_df": max_df}
    reference = CountVectorizer(ngram_range=ngram_range, **WHITESPACE_TOKENIZATION, **limits)
    assert_vectorizers_match(
        BagOfWords(word_ngrams=ngram_range, **limits), reference, texts, other_texts
    )


@given(TEXTS, TEXTS, NGRAM_RANGES, st.sampled_from([1, 2]), st.sampled_from([1.0, 0.7]))
def test_character_ngrams_match_scikit_learn(texts, other_texts, ngram_range, min_df, max_df):
    limits = {"min_df": min_df, "max_df": max_df}
    reference = CountVectorizer(analyzer="char", ngram_range=ngram_range, **limits)
    assert_vectorizers_match(
        BagOfWords(word_ngrams=0, char_ngrams=ngram_range, **limits), reference, texts, other_texts
    )


@given(TEXTS, TEXTS)
def test_weightings_match_scikit_learn(texts, other_texts):
    assert_vectorizers_match(
        BagOfWords(weighting="tfidf"),
        TfidfVectorizer(**WHITESPACE_TOKENIZATION),
        texts,
        other_texts,
    )
    binary = CountVectorizer(binary=True, **WHITESPACE_TOKENIZATION)
    assert_vectorizers_match(BagOfWords(weighting="binary"), binary, texts, other_texts)


@pytest.mark.parametrize("threads", [1, 2])
def test_multiple_blocks_match_scikit_learn_union(threads):
    rng = np.random.default_rng(0)
    sizes = [*rng.integers(0, 40, 1000), 70_000]
    texts = [" ".join(map("w{:x}".format, rng.zipf(1.3, size) % 50_000)) for size in sizes]
    vectorizer = BagOfWords(weighting="tfidf", word_ngrams=2, char_ngrams=(2, 3), threads=threads)
    reference = make_union(
        TfidfVectorizer(ngram_range=(1, 2)), TfidfVectorizer(analyzer="char", ngram_range=(2, 3))
    )
    expected = reference.fit_transform(texts)
    assert abs(vectorizer.fit_transform(texts) - expected).max() < 1e-12
    assert abs(vectorizer.transform(texts) - expected).max() < 1e-12


def test_text_longer_than_id_block_is_one_row():
    counts = BagOfWords(word_ngrams=2).fit_transform(["b", "a " * 600_000, "", "b"])
    assert counts.toarray().tolist() == [[0, 0, 1], [600_000, 599_999, 0], [0, 0, 0], [0, 0, 1]]


@given(st.lists(st.text("aB1 .,'_\n\r\t\0안ㅋ😀é\u0301\u200b"), max_size=5))
def test_word_features_match_tokenizer(texts):
    texts = [*texts, "word"]
    reference = CountVectorizer(analyzer=lambda text: next(Tokenizer().tokenize([text])))
    assert_vectorizers_match(BagOfWords(), reference, texts, texts[::-1])


def test_defaults_count_all_unigrams():
    vectorizer = BagOfWords()
    counts = vectorizer.fit_transform(["I saw it, I did.", "안 좋다"])
    assert isinstance(counts, csr_array)
    assert vectorizer.get_feature_names_out().tolist() == ["did", "i", "it", "saw", "안", "좋다"]
    assert counts.toarray().tolist() == [[1, 2, 1, 1, 0, 0], [0, 0, 0, 0, 1, 1]]


def test_character_ngrams_normalize_case_composition_and_whitespace():
    vectorizer = BagOfWords(word_ngrams=0, char_ngrams=3).fit(["a 한!"])
    counts = vectorizer.transform(["a 한!", "  A \t\n\u1112\u1161\u11ab!\u3000"]).toarray()
    assert counts.tolist() == [[1] * 9] * 2


def test_character_feature_names_have_brackets():
    names = BagOfWords(char_ngrams=1).fit(["a"]).get_feature_names_out()
    assert names.tolist() == ["a", "[a]"]


def test_ngrams_span_stop_words_but_not_unknown_words():
    vectorizer = BagOfWords(word_ngrams=(2, 2), stop_words=["The"]).fit(["saw the cat"])
    assert vectorizer.get_feature_names_out().tolist() == ["saw cat"]
    assert vectorizer.transform(["saw the cat", "saw a cat"]).toarray().tolist() == [[1], [0]]


def test_token_lists_are_not_normalized():
    vectorizer = BagOfWords().fit([["New York", "A."], []])
    assert vectorizer.get_feature_names_out().tolist() == ["A.", "New York"]


def test_each_input_type_gives_one_row_per_text(tmp_path):
    (path := tmp_path / "texts.txt").write_text("a b\n\nb\n")
    texts = ["a b", None, "b"]
    column = np.array(texts, object)[:, None]
    for source in (iter(texts), pd.Series(texts), pd.DataFrame({"text": texts}), column, str(path)):
        assert BagOfWords().fit_transform(source).toarray().tolist() == [[1, 1], [0, 0], [0, 1]]
    assert BagOfWords(weighting="tfidf").fit(texts).transform([]).shape == (0, 2)


def test_pickle_round_trip_excludes_pruned_words():
    vectorizer = BagOfWords(word_ngrams=2, min_df=2).fit(["a b secret", "a b"])
    vectorizer.transform(["a"])
    data = pickle.dumps(vectorizer)
    assert b"secret" not in data
    assert pickle.loads(data).transform(["a b"]).toarray().tolist() == [[1, 1, 1]]


def test_grid_search_selects_bigrams():
    pipeline = make_pipeline(BagOfWords(), MultinomialNB())
    search = GridSearchCV(pipeline, {"bagofwords__word_ngrams": [1, 2]}, cv=2, error_score="raise")
    search.fit(["dog bites man", "man bites dog"] * 4, [0, 1] * 4)
    assert (search.best_params_, search.best_score_) == ({"bagofwords__word_ngrams": 2}, 1)
    assert repr(clone(search.best_estimator_[0])) == "BagOfWords(word_ngrams=2)"


@pytest.mark.parametrize(
    ("invalid_call", "message"),
    [
        (lambda: BagOfWords().transform(["a"]), "Call fit first"),
        (lambda: BagOfWords().fit(["a"]).transform("a"), "not one string"),
        (lambda: BagOfWords().fit(["", "?"]), "no words"),
        (lambda: BagOfWords().fit([]), "no words"),
        (lambda: BagOfWords(word_ngrams=(2, 1)).fit(["a"]), "word_ngrams"),
        (lambda: BagOfWords(word_ngrams=0).fit(["a"]), "both be 0"),
        (lambda: BagOfWords().set_params(ngram_range=2), "'ngram_range'"),
    ],
)
def test_invalid_use_raises_natmal_error(invalid_call, message):
    with pytest.raises(NatmalError, match=message):
        invalid_call()


@pytest.mark.parametrize("tokenizer", ["words", "space"])
def test_single_text_matches_its_row_in_large_batch(tokenizer):
    texts = [
        "The cat’s hat,\nthe CAT.",
        "",
        "정말 좋다!! ㅋㅋ",
        f"a {'x' * 1001} b",
        "a\0b \udcff 3.14",
    ]
    vectorizer = BagOfWords(word_ngrams=2, stop_words=["the"], tokenizer=tokenizer).fit(texts)
    texts.append("cat unseen hat")
    batch_rows = vectorizer.transform(texts * 100)[: len(texts)].toarray()
    assert [
        vectorizer.transform([text]).toarray()[0].tolist() for text in texts
    ] == batch_rows.tolist()


def test_constructor_only_stores_parameters():
    vectorizer = BagOfWords(word_ngrams=-1)
    assert vars(vectorizer) == vectorizer.get_params()


def test_methods_accept_scikit_learn_keywords():
    assert BagOfWords().fit(X=["a b"], y=[0]).transform(X=["b"]).toarray().tolist() == [[0, 1]]


def test_unfitted_transform_raises_scikit_learn_error():
    with pytest.raises(NotFittedError):
        BagOfWords().transform(["a"])


def test_tfidf_has_sorted_indices_and_allows_empty_block():
    vectorizer = BagOfWords(weighting="tfidf", word_ngrams=(3, 3), char_ngrams=2)
    matrix = vectorizer.fit_transform(["ba ab", ""])
    assert matrix.has_sorted_indices
    np.testing.assert_allclose(matrix.power(2).sum(axis=1), [1, 0])
