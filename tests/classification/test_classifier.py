import pickle
from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.base import clone, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.utils.validation import check_is_fitted

from natmal import Classifier, NatmalError, NatmalWarning
from natmal.errors import SettingError

SPARSE_MODELS = ["linear", "nb"]
TEXTS = ["a warm film", "warm and funny", "정말 좋다", "a dull film", "dull and long", "정말 싫다"]
LABELS = ["good"] * 3 + ["bad"] * 3


def generate_dataset(row_count, class_priors, seed):
    """Return texts and labels. Each token is class-specific with probability 0.25, else random."""
    rng, shape = np.random.default_rng(seed), (row_count, 8)
    labels = rng.choice(len(class_priors), row_count, p=class_priors)
    topic_ids = np.where(rng.random(shape) < 0.25, labels[:, None], rng.integers(4, size=shape))
    word_ids = topic_ids * 60 + rng.integers(60, size=shape)
    return [" ".join(chr(0xAC00 + word_id) for word_id in row) for row in word_ids], labels


def test_naive_bayes_matches_closed_form_probabilities():
    texts = ["cats purr cats nap", "dogs bark", "dogs nap dogs run"]
    labels = ["cat", "dog", "dog"]
    unsmoothed = Classifier(model="nb", smoothing=0).fit(texts, labels)
    joint = np.exp(unsmoothed.logits(["cats nap", "nap nap"]))
    np.testing.assert_allclose(joint, [[1 / 3 * 2 / 4 * 1 / 4, 0], [1 / 3 / 16, 2 / 3 / 36]])
    assert unsmoothed.predict_proba(["cats nap", "cats bark"]).tolist() == [[1, 0], [0.5, 0.5]]
    assert [reason.feature for reason in unsmoothed.explain(["cats nap"])[0]] == ["cats", "nap"]
    joint = np.exp(Classifier(model="nb").fit(texts, labels).logits(["cats nap"]))
    np.testing.assert_allclose(joint, [[1 / 3 * 3 / 10 * 2 / 10, 2 / 3 * 1 / 12 * 2 / 12]])


@pytest.mark.parametrize(("smoothing", "word_ngrams", "min_df"), [(1.0, 1, 1), (0.1, 2, 2)])
def test_naive_bayes_matches_multinomial_nb(smoothing, word_ngrams, min_df):
    texts, labels = generate_dataset(500, [0.5, 0.3, 0.2], 0)
    test_texts, _ = generate_dataset(100, [0.5, 0.5], 1)
    classifier = Classifier(model="nb", smoothing=smoothing, word_ngrams=word_ngrams, min_df=min_df)
    vectorizer = CountVectorizer(token_pattern=r"\w", ngram_range=(1, word_ngrams), min_df=min_df)
    reference = make_pipeline(vectorizer, MultinomialNB(alpha=smoothing)).fit(texts, labels)
    np.testing.assert_allclose(
        classifier.fit(texts, labels).predict_proba(test_texts), reference.predict_proba(test_texts)
    )


@pytest.mark.parametrize("class_priors", [[0.5, 0.5], [0.9, 0.1], [0.6, 0.2, 0.15, 0.05]])
def test_linear_probabilities_and_held_out_accuracy_generalize(class_priors):
    classifier = Classifier().fit(*generate_dataset(2500, class_priors, 0))
    texts, labels = generate_dataset(4000, class_priors, 1)
    probabilities = classifier.predict_proba(texts)
    is_correct, confidences = probabilities.argmax(axis=1) == labels, probabilities.max(axis=1)
    assert is_correct.mean() > max(class_priors)
    assert classifier.held_out_.accuracy == pytest.approx(is_correct.mean(), abs=0.03)
    np.testing.assert_allclose(probabilities.mean(axis=0), class_priors, atol=0.03)
    quartiles = np.array_split(np.argsort(confidences), 4)
    calibration_errors = [(confidences - is_correct)[quartile].mean() for quartile in quartiles]
    assert np.abs(calibration_errors).mean() < 0.025


@pytest.mark.parametrize("model", SPARSE_MODELS)
def test_held_out_accuracy_is_not_inflated_by_exact_duplicates(model):
    texts, labels = generate_dataset(300, [0.5, 0.5], 0)
    shuffled_labels = np.random.default_rng(0).permutation(labels).tolist()
    assert Classifier(model=model).fit(texts * 5, shuffled_labels * 5).held_out_.accuracy < 0.6


def test_fit_does_not_depend_on_threads_or_no_holdout():
    texts, labels = generate_dataset(1500, [0.5, 0.3, 0.2], 0)
    serial = Classifier(threads=1).fit(texts, labels)
    parallel = Classifier(threads=2, no_holdout=True).fit(texts, labels)
    np.testing.assert_array_equal(serial.logits(texts), parallel.logits(texts))
    assert parallel.held_out_ is None


def test_logits_is_thread_safe():
    texts, labels = generate_dataset(1500, [0.5, 0.3, 0.2], 0)
    classifier = Classifier(threads=1).fit(texts, labels)
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(classifier.logits, [texts] * 4))
    np.testing.assert_array_equal(results, [classifier.logits(texts)] * 4)


@pytest.mark.parametrize("model", SPARSE_MODELS)
@pytest.mark.parametrize(
    "classes",
    [("Pos", "pos"), (7, -1), (True, False), (0.5, 2.5), ("1", 2), (2**70, 1), ("긍정", "부정")],
)
def test_save_preserves_label_values_and_types(model, classes, tmp_path):
    Classifier(model=model).fit(TEXTS, [classes[0]] * 3 + [classes[1]] * 3).save(tmp_path / "model")
    predictions = Classifier.load(tmp_path / "model").predict(["warm", "싫다"]).tolist()
    assert predictions == list(classes)
    assert list(map(type, predictions)) == list(map(type, classes))


@pytest.mark.parametrize("model", SPARSE_MODELS)
def test_fit_accepts_one_text_per_class(model):
    classifier = Classifier(model=model).fit(["red", "green", "blue"], ["r", "g", "b"])
    assert classifier.predict(["red", "green", "blue"]).tolist() == ["r", "g", "b"]


@pytest.mark.parametrize("model", SPARSE_MODELS)
def test_predict_accepts_empty_missing_and_malformed_texts(model):
    classifier = Classifier(model=model).fit(TEXTS, LABELS)
    texts = ["", None, "?", "two\nlines", "\ud800", "x" * 2000]
    np.testing.assert_allclose(classifier.predict_proba(texts).sum(axis=1), [1] * 6)
    assert len(classifier.explain(texts)) == 6
    assert (classifier.predict([]).shape, classifier.explain([])) == ((0,), [])


@pytest.mark.parametrize("model", SPARSE_MODELS)
@pytest.mark.parametrize("labels", [LABELS, [*LABELS[:5], "other"]])
def test_explain_weights_sum_to_margin_over_runner_up(model, labels):
    classifier = Classifier(model=model, char_ngrams=0).fit(TEXTS, labels)
    (reasons,), (logits, bias) = classifier.explain(["warm"], 9), classifier.logits(["warm", ""])
    runner_up_class, predicted_class = np.argsort(logits)[-2:]
    margin = (logits - bias)[predicted_class] - (logits - bias)[runner_up_class]
    assert reasons[0].feature == "warm"
    assert sum(reason.weight for reason in reasons) == pytest.approx(margin, rel=1e-5)


def test_report_matches_sklearn_metrics_with_unseen_label():
    classifier = Classifier().fit(*generate_dataset(300, [0.5, 0.3, 0.2], 0))
    texts, labels = generate_dataset(200, [0.3, 0.3, 0.3, 0.1], 1)
    with pytest.warns(NatmalWarning, match=f'{(labels == 3).sum()} rows counted as wrong .*"3"'):
        report = classifier.test(texts, labels)
    predictions = classifier.predict(texts)
    assert report.accuracy == metrics.accuracy_score(labels, predictions)
    assert report.macro_f1 == pytest.approx(metrics.f1_score(labels, predictions, average="macro"))
    np.testing.assert_array_equal(
        report.confusion, metrics.confusion_matrix(labels, predictions)[:, :3]
    )
    precisions = metrics.precision_score(labels, predictions, average=None, zero_division=0)
    np.testing.assert_allclose([scores["precision"] for scores in report.classes], precisions)


def test_fit_skips_unlabeled_rows_with_warning():
    with pytest.warns(NatmalWarning, match="3 rows with no label"):
        classifier = Classifier().fit([*TEXTS, "a", "b", "c"], [*LABELS, None, np.nan, " "])
    assert classifier.classes_.tolist() == ["bad", "good"]
    assert classifier.class_count_.tolist() == [3, 3]


def test_fit_preserves_label_type_of_frames_and_records():
    frame = pd.DataFrame({"id": range(6), "review": TEXTS, "stars": [5, 5, 5, 1, 1, 1]})
    for table in (frame, frame.to_dict("records")):
        classifier = Classifier().fit(table)
        assert classifier.predict(frame).tolist() == [5, 5, 5, 1, 1, 1]
        assert classifier.score(table) == 1


def test_fit_accepts_token_lists():
    classifier = Classifier().fit([text.split() for text in TEXTS], LABELS)
    assert classifier.predict([["warm"], ["dull"]]).tolist() == ["good", "bad"]


def test_loaded_model_requires_its_callable_tokenizer(tmp_path):
    Classifier(tokenizer=str.split).fit(TEXTS, LABELS).save(tmp_path / "model")
    loaded = Classifier.load(tmp_path / "model")
    with pytest.raises(NatmalError, match="Python tokenizer"):
        loaded.predict(["warm"])
    loaded.tokenizer_.function = str.split
    reference = Classifier().fit([text.split() for text in TEXTS], LABELS)
    np.testing.assert_array_equal(loaded.logits(TEXTS), reference.logits(TEXTS))


def test_classifier_works_in_grid_search():
    search = GridSearchCV(Classifier(), {"model": SPARSE_MODELS}, scoring="roc_auc", cv=2)
    search.fit(*generate_dataset(400, [0.5, 0.5], 0))
    assert is_classifier(search.best_estimator_)
    assert search.cv_results_["mean_test_score"].min() > 0.6


@pytest.mark.parametrize("model", SPARSE_MODELS)
def test_pickle_preserves_logits(model):
    classifier = Classifier(model=model).fit(TEXTS, LABELS)
    restored = pickle.loads(pickle.dumps(classifier))
    np.testing.assert_array_equal(restored.logits(TEXTS), classifier.logits(TEXTS))


def test_repr_lists_only_nondefault_parameters():
    assert repr(Classifier(model="nb")) == "Classifier(model='nb')"


@pytest.mark.parametrize("parameters", [{}, {"model": "nb"}, {"model": "gru", "epochs": 1}])
def test_fit_changes_no_parameter(parameters):
    classifier = Classifier(stop_words=["The", "a"], **parameters)
    expected = deepcopy(classifier.get_params())
    assert classifier.fit(TEXTS, LABELS) is classifier
    assert classifier.get_params() == expected


def test_clone_copies_parameters_without_fitted_state():
    classifier = Classifier(model="nb", smoothing=0.5, stop_words=["a"]).fit(TEXTS, LABELS)
    check_is_fitted(classifier)
    cloned = clone(classifier)
    assert cloned.get_params() == classifier.get_params()
    with pytest.raises(NotFittedError):
        check_is_fitted(cloned)
    np.testing.assert_array_equal(cloned.fit(TEXTS, LABELS).logits(TEXTS), classifier.logits(TEXTS))


def test_constructor_defers_validation_to_fit():
    classifier = Classifier(model="svm")
    assert classifier.get_params()["model"] == "svm"
    with pytest.raises(SettingError, match="svm"):
        classifier.fit(TEXTS, LABELS)


def test_methods_accept_x_and_y_keywords():
    classifier = Classifier(model="nb").fit(X=TEXTS, y=LABELS)
    assert classifier.predict(X=TEXTS).tolist() == LABELS
    assert classifier.predict_proba(X=TEXTS).argmax(axis=1).tolist() == [1, 1, 1, 0, 0, 0]
    assert classifier.score(X=TEXTS, y=LABELS) == 1
    assert classifier.test(X=TEXTS, y=LABELS[::-1]).accuracy == 0


@pytest.mark.parametrize(
    "call",
    [
        lambda classifier: classifier.predict(TEXTS),
        lambda classifier: classifier.predict_proba(TEXTS),
        lambda classifier: classifier.explain(TEXTS),
        lambda classifier: classifier.score(TEXTS, LABELS),
        lambda classifier: classifier.to_vectors(),
        lambda classifier: classifier.classes_,
    ],
)
def test_unfitted_classifier_raises_sklearn_not_fitted_error(call):
    with pytest.raises(NotFittedError, match="not trained"):
        call(Classifier())


def test_unfitted_classifier_has_no_fitted_attributes():
    assert not hasattr(Classifier(), "classes_")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Classifier().fit(TEXTS, ["good"] * 6), 'only one class, "good"'),
        (lambda: Classifier().fit(TEXTS, LABELS[:5]), "6 texts but 5 labels"),
        (lambda: Classifier().fit(TEXTS), "texts and their labels"),
        (lambda: Classifier().fit(["", " "], [0, 1]), "Every text .* is empty"),
        (lambda: Classifier().fit(TEXTS * 5, range(30)), "look like ids"),
        (lambda: Classifier().fit(["a", "b"], ["x", ["y", "z"]]), 'several labels: "y", "z"'),
        (lambda: Classifier().fit(["a", "b"], [0, np.inf]), "index 1 is inf"),
        (lambda: Classifier().predict(["a"]), "not trained"),
        (lambda: Classifier().fit(TEXTS, LABELS).predict("warm"), "not one string"),
        (lambda: Classifier(smoothing=0.5).fit(TEXTS, LABELS), "does not apply to --model linear"),
        (lambda: Classifier(model="nb", word_ngrams=0).fit(TEXTS, LABELS), "both 0"),
    ],
)
def test_invalid_call_raises_descriptive_error(call, message):
    with pytest.raises(NatmalError, match=message):
        call()


@pytest.mark.parametrize("nested_value", [[0.5, 1.5], {"year": 2020, "stars": 4}])
def test_nested_column_does_not_shift_label_column(nested_value):
    columns = {"extra": [nested_value] * 6, "shop": [7, 8] * 3, "label": [1, 1, 1, 0, 0, 0]}
    frame = pd.DataFrame(columns | {"day": [5, 6] * 3, "text": TEXTS})
    assert Classifier(model="nb").fit(frame).predict(["warm", "dull"]).tolist() == [1, 0]


@pytest.mark.parametrize("as_records", [False, True])
def test_text_column_applies_to_table_with_separate_labels(as_records):
    frame = pd.DataFrame({"text": TEXTS[::-1], "title": TEXTS})
    table = frame.to_dict("records") if as_records else frame
    classifier = Classifier(model="nb", text_column="title").fit(table, LABELS)
    assert classifier.predict(TEXTS).tolist() == LABELS
    assert classifier.set_params(text_column=None).predict(table).tolist() == LABELS


def test_classes_from_file_are_in_np_unique_order(tmp_path):
    rows = "".join(f"{text},{label}\n" for text, label in zip(TEXTS, [10, 2, -1] * 2, strict=True))
    (path := tmp_path / "a.csv").write_text(f"text,label\n{rows}", encoding="utf-8")
    assert Classifier(model="nb").fit(path).classes_.tolist() == ["-1", "10", "2"]


def test_roc_auc_ovr_is_correct_for_numeric_labels_from_file(tmp_path):
    labels = [str(number) for number in range(1, 11)] * 5
    texts = [f"key{label} row{index}" for index, label in enumerate(labels)]
    pd.DataFrame({"text": texts, "label": labels}).to_csv(tmp_path / "a.csv", index=False)
    classifier = Classifier(model="nb").fit(tmp_path / "a.csv")
    assert metrics.get_scorer("roc_auc_ovr")(classifier, texts, labels) == 1


@pytest.mark.parametrize("class_count", [3, 5, 19])
def test_linear_learns_every_class_batch_for_any_thread_count(class_count):
    labels = list(range(class_count)) * 6
    texts = [f"the key{label} of row{index} alone{index}" for index, label in enumerate(labels)]
    serial = Classifier(char_ngrams=0, threads=1).fit(texts, labels)
    parallel = Classifier(char_ngrams=0, threads=3).fit(texts, labels)
    test_texts = [f"a key{label}" for label in range(class_count)]
    assert serial.predict(test_texts).tolist() == list(range(class_count))
    assert serial.logits(test_texts).tolist() == parallel.logits(test_texts).tolist()
