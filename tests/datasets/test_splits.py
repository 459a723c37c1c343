import unicodedata

import numpy as np
import pytest
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from natmal import Classifier
from natmal.datasets.splits import (
    group_by_key,
    group_feature_sets,
    group_texts,
    sample_validation_fold,
)
from natmal.neural.sequences import Sequences
from natmal.text.text_batch import TextBatch

MODEL_PARAMETERS = {
    "linear": {},
    "nb": {},
    "gru": {"dim": 16, "hidden": 16, "dropout": 0.0, "epochs": 4, "batch_size": 32},
}


def create_random_rows(row_count):
    """Return texts with random labels, on which the true accuracy is 50%."""
    rng = np.random.default_rng(0)
    texts = [" ".join(f"wé{n}" for n in row) for row in rng.integers(9999, size=(row_count, 5))]
    return texts, rng.integers(2, size=row_count).tolist()


@pytest.mark.parametrize(
    "variant",
    [
        "the café 좋다 2 ",
        "the\tcafé\n좋다\u00a02",
        "THE CAFÉ 좋다 2",
        "“the café”, 좋다… 2!",
        unicodedata.normalize("NFD", "the café 좋다 2"),
        "\uff54\uff48\uff45 café 좋다 \uff12",
        "\ufeffthe ca\u00adfé 좋다 2",
        '<p class="a">the café<br />좋다 2</p>',
        "the&nbsp;caf&eacute;&#10;좋다 2",
        "the café 좋다 2\udc80",
        "the cafe 좋다 2 😀",
    ],
)
def test_group_texts_groups_variants_of_a_text(variant):
    texts = TextBatch(["the café 좋다 3", "the café 좋다 2", variant, "the café 싫다 2"])
    assert group_texts(texts).tolist() == [0, 1, 1, 3]


def test_group_texts_separates_texts_without_letters():
    texts = TextBatch([":)", ":(", ":) ", "", " ", "😀", "😡", "<cat>", "<dog>"])
    assert group_texts(texts).tolist() == [0, 1, 0, 3, 3, 5, 6, 7, 8]


@pytest.mark.parametrize("seed", range(5))
def test_group_texts_merges_feature_groups_into_connected_components(seed):
    text_keys, feature_keys = np.random.default_rng(seed).integers(150, size=(2, 200))
    graph = coo_array((np.ones(200), (text_keys, feature_keys + 150)), (300, 300))
    components = connected_components(graph, directed=False)[1][text_keys]
    groups = group_texts(TextBatch(list(map(str, text_keys))), group_by_key(feature_keys))
    assert groups.tolist() == group_by_key(components).tolist()


@pytest.mark.parametrize("model", MODEL_PARAMETERS)
@pytest.mark.parametrize(
    ("parameters", "suffixes"),
    [
        ({}, ["", " ", "!", " <br>"]),
        ({"stop_words": ["the", "a", "an"]}, ["", " the", " a", " an"]),
        ({"tokenizer": lambda text: text.split()[:5]}, ["", " x", " y", " z"]),
    ],
    ids=["formatting", "stop words", "tokenizer"],
)
def test_held_out_accuracy_is_not_inflated_by_duplicates(model, parameters, suffixes):
    texts, labels = create_random_rows(300)
    duplicated = [text + suffix for suffix in suffixes for text in texts]
    classifier = Classifier(model=model, threads=1, **MODEL_PARAMETERS[model], **parameters)
    classifier.fit(duplicated, labels * 4)
    assert classifier.held_out_.accuracy < 0.72  # the GRU is validated on only 30 distinct texts


@pytest.mark.parametrize("model", MODEL_PARAMETERS)
def test_held_out_accuracy_is_not_inflated_by_near_duplicates(model):
    texts, labels = create_random_rows(300)
    templates = ["{0}", "RT @user{1}: {0}", "{0} t.co/a{1}", "{0} {0} lol"]
    copies = [form.format(text, index) for form in templates for index, text in enumerate(texts)]
    classifier = Classifier(model=model, threads=1, **MODEL_PARAMETERS[model])
    assert classifier.fit(copies, labels * 4).held_out_.accuracy < 0.72


@pytest.mark.parametrize(
    ("id_lists", "expected"),
    [
        ([[1, 2], [], [2, 1, 1], []], [0, 1, 0, 3]),
        ([[1, 2, 3, 4], [1, 2, 3, 4, 5], [5]], [0, 0, 2]),
        ([[1, 2, 3, 4, 5], [1, 2, 3, 4, 6]], [0, 0]),
        ([[1, 2, 3, 4, 5, 6], [1, 2, 3, 4, 7, 8], [5, 6], [7, 8]], [0, 1, 2, 3]),
        ([[1, 2, 3], [1, 2, 3, 4]], [0, 1]),
        ([[1, 2, 3, 4], list(range(1, 10))], [0, 1]),
        ([[1, 2, 3, 4, 5 + row] for row in range(30)], list(range(30))),
    ],
    ids=["equal", "superset", "unique ids", "substitution", "short", "quotation", "template"],
)
def test_group_feature_sets_groups_only_copies(id_lists, expected):
    matrix = Sequences.from_lists(id_lists).create_presence_matrix()
    assert group_feature_sets(matrix.indices, matrix.indptr, matrix.shape[1]).tolist() == expected


def test_held_out_accuracy_groups_texts_that_truncation_makes_equal():
    texts, labels = create_random_rows(300)
    classifier = Classifier(model="gru", threads=1, max_length=5, **MODEL_PARAMETERS["gru"])
    classifier.fit([f"{text} {suffix}" for suffix in "abcd" for text in texts], labels * 4)
    assert classifier.held_out_.accuracy < 0.72


def test_calibration_is_not_overconfident_with_duplicates():
    texts, labels = create_random_rows(800)
    classifier = Classifier().fit(
        texts[:600] + [f"{text}." for text in texts[:600]], labels[:600] * 2
    )
    assert classifier.predict_proba(texts[600:]).max(axis=1).mean() < 0.58


@pytest.mark.parametrize(("row_count", "expected_count"), [(9, 0), (200, 20), (100_000, 5_000)])
def test_sample_validation_fold_holds_out_a_tenth_up_to_a_limit(row_count, expected_count):
    classes = np.zeros(row_count, int)
    fold = sample_validation_fold(np.arange(row_count), classes, np.random.default_rng(0))
    assert len(fold.validation) == expected_count
    assert sorted(np.concatenate(fold)) == list(range(row_count))
