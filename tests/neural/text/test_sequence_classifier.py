import logging
import pickle
from functools import cache

import numpy as np
import pytest
import torch
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV

from natmal import Classifier, NatmalError, Vectors
from natmal.datasets.splits import create_early_stopping_folds
from natmal.text.text_batch import TextBatch
from natmal.text.tokenizer import Tokenizer

SMALL_PARAMETERS = {"dim": 16, "hidden": 16, "dropout": 0.1, "lr": 0.01, "threads": 1}
FILLERS = ["the", "a", "so", "very", "정말", "그냥"]
VARIANTS = {
    "rnn": {"model": "rnn"},
    "lstm": {"model": "lstm"},
    "gru": {"model": "gru"},
    "unidirectional": {"model": "gru", "directions": 1, "pooling": "last", "layers": 2},
    "transformer": {"model": "transformer"},
}
EDGE_CASE_TEXTS = [
    "",
    "cat dog",
    "?!",
    "dog " * 90,
    "unheard-of \udc80 words",
    "so cat a a a a dog",
]


def generate_texts(keywords, row_count, seed):
    """Return texts with the keywords of their class in order, separated by filler words."""
    rng, texts, labels = np.random.default_rng(seed), [], []
    for row in range(row_count):
        words = list(rng.choice(FILLERS, rng.integers(2, 6)))
        labels.append(label := list(keywords)[row % len(keywords)])
        indices = sorted(rng.integers(0, len(words) + 1, len(keywords[label])))
        for index, word in reversed(list(zip(indices, keywords[label], strict=True))):
            words.insert(index, word)
        texts.append(" ".join(words))
    return texts, labels


def generate_word_order_task(row_count, seed):
    return generate_texts({"chases": ["cat", "dog"], "flees": ["dog", "cat"]}, row_count, seed)


def generate_sentiment_task(row_count=120):
    return generate_texts({"good": ["좋았다"], "bad": ["dreadful"], "none": []}, row_count, 0)


@cache
def train_variant(variant):
    return Classifier(**VARIANTS[variant], **SMALL_PARAMETERS, epochs=8, batch_size=16).fit(
        *generate_word_order_task(400, 0)
    )


def create_classifier(**parameters):
    return Classifier(**{"model": "lstm", **SMALL_PARAMETERS, "epochs": 4} | parameters)


@pytest.mark.parametrize("variant", VARIANTS)
def test_fit_learns_word_order(variant):
    assert train_variant(variant).score(*generate_word_order_task(200, 1)) > 0.95


def test_naive_bayes_baseline_cannot_learn_word_order():
    assert (
        Classifier(model="nb")
        .fit(*generate_word_order_task(400, 0))
        .score(*generate_word_order_task(200, 1))
        < 0.6
    )


@pytest.mark.parametrize("variant", VARIANTS)
def test_logits_do_not_depend_on_batch(variant):
    classifier = train_variant(variant)
    unbatched = np.vstack([classifier.logits([text]) for text in EDGE_CASE_TEXTS])
    assert np.isfinite(unbatched).all()
    np.testing.assert_allclose(classifier.logits(EDGE_CASE_TEXTS), unbatched, atol=5e-5)
    assert classifier.predict_proba([]).shape == (0, 2)
    assert classifier.explain([]) == []


@pytest.mark.parametrize("variant", VARIANTS)
def test_saved_and_pickled_models_keep_logits(variant, tmp_path):
    (classifier := train_variant(variant)).save(tmp_path / "model")
    state = torch.get_rng_state()
    for restored in (Classifier.load(tmp_path / "model"), pickle.loads(pickle.dumps(classifier))):
        assert (
            restored.logits(EDGE_CASE_TEXTS).tolist() == classifier.logits(EDGE_CASE_TEXTS).tolist()
        )
        assert restored.losses_ == classifier.losses_
    assert torch.equal(torch.get_rng_state(), state)


@pytest.mark.parametrize("model", ["gru", "transformer"])
def test_fit_is_deterministic_for_seed(model):
    first, repeated, reseeded = (
        create_classifier(model=model, epochs=1, seed=seed)
        .fit(*generate_sentiment_task(40))
        .logits(EDGE_CASE_TEXTS)
        .tolist()
        for seed in (1, 1, 2)
    )
    assert first == repeated != reseeded


def test_held_out_report_describes_best_epoch():
    texts = [f"w{row} w{row % 7}" for row in range(200)]
    labels = np.random.default_rng(0).integers(0, 2, 200)  # random labels: more epochs only overfit
    classifier = create_classifier(epochs=30, patience=2, batch_size=32).fit(texts, labels)
    (fold,) = create_early_stopping_folds(TextBatch(texts), labels, 0)
    report = classifier.test([texts[row] for row in fold.validation], labels[fold.validation])
    assert report.confusion.tolist() == classifier.held_out_.confusion.tolist()
    assert len(classifier.losses_["training"]) == len(classifier.losses_["validation"]) < 30


def test_fit_learns_tiny_data_set_without_holdout():
    texts, labels = ["a warm film", "좋다", "a dull film", "싫다", ""], [1, 1, 0, 0, 0]
    classifier = Classifier(model="gru", threads=1).fit(texts, labels)
    assert classifier.predict(texts[:4]).tolist() == labels[:4]
    assert (classifier.held_out_, list(classifier.losses_)) == (None, ["training"])


def test_character_ngrams_represent_unseen_words():
    forms = ["그냥 좋았어요", "so dreadfully"]
    assert create_classifier().fit(*generate_sentiment_task()).predict(forms).tolist() == [
        "good",
        "bad",
    ]
    word_only_logits = (
        create_classifier(char_ngrams=0, epochs=1)
        .fit(*generate_sentiment_task())
        .logits(["좋았어요", "dreadfully"])
    )
    np.testing.assert_allclose(*word_only_logits, atol=1e-6)


@pytest.mark.parametrize("model", ["lstm", "transformer"])
def test_explain_ranks_decisive_word_first(model):
    classifier = create_classifier(model=model).fit(*generate_sentiment_task())
    reasons = classifier.explain(["so very DREADFUL a", "", "정말 좋았다 the", "dreadful"], topn=2)
    assert [[reason.feature for reason in row[:1]] for row in reasons[:3]] == [
        ["dreadful"],
        [],
        ["좋았다"],
    ]
    # The attributions sum to the text's logit margin minus the margin of an empty text.
    logits = classifier.logits(["dreadful", ""])
    predicted_class, runner_up_class = np.argsort(-logits[0])[:2]
    margins = logits[:, predicted_class] - logits[:, runner_up_class]
    assert reasons[3][0].weight == pytest.approx(margins[0] - margins[1], rel=0.2)


def test_long_texts_are_truncated_and_counted(caplog):
    texts, labels = ["a b c d e", "a b c d", "e " * 99], [0, 1, 1]
    with caplog.at_level(logging.INFO, "natmal"):
        classifier = create_classifier(max_length=4, epochs=1).fit(texts, labels)
        classifier.test(texts[:2], labels[:2])
    messages = [message.split(" at ")[0] for message in caplog.messages if "Truncated" in message]
    assert messages == ["Truncated 2 long texts", "Truncated 1 long text"]
    np.testing.assert_allclose(*classifier.logits(texts[:2]), atol=1e-6)


@pytest.fixture
def vectors():
    """`awful` is in no training text, and has the vector of `dreadful`."""
    matrix = np.random.default_rng(0).normal(size=(4, 16))[[0, 0, 1, 2, 3]] * 30
    words = ["dreadful", "awful", "좋았다", "the", "so"]
    return Vectors(words, matrix, tokenizer=Tokenizer("words", stop_words=["very"]))


@pytest.mark.parametrize("freeze", [False, True])
def test_initial_vectors_provide_tokenizer_and_unseen_words(vectors, freeze):
    classifier = create_classifier(vectors=vectors, freeze=freeze, dim=None).fit(
        *generate_sentiment_task()
    )
    assert classifier.tokenizer_.stop_words == {"very"}
    assert classifier.predict(["so awful", "the 좋았다"]).tolist() == ["bad", "good"]
    assert np.array_equal(classifier.to_vectors()[vectors.words], vectors.matrix) == freeze


def test_tokenizer_parameters_apply_only_to_vectors_without_tokenizer(vectors):
    with pytest.raises(NatmalError, match=r"own tokenizer, words.*--stop-words"):
        create_classifier(vectors=vectors, stop_words=["so"]).fit(*generate_sentiment_task())
    external_vectors = Vectors(vectors.words, vectors.matrix)
    classifier = create_classifier(vectors=external_vectors, stop_words=["so"], epochs=1).fit(
        *generate_sentiment_task(12)
    )
    assert (classifier.tokenizer_.kind, classifier.tokenizer_.stop_words) == ("space", {"so"})


def test_words_tokenizer_can_be_selected_for_vectors_without_tokenizer(vectors):
    external_vectors = Vectors(vectors.words, vectors.matrix)
    for tokenizer, kind in [(None, "space"), ("words", "words")]:
        classifier = create_classifier(vectors=external_vectors, tokenizer=tokenizer, epochs=1).fit(
            *generate_sentiment_task(12)
        )
        assert classifier.tokenizer_.kind == kind


def test_grid_search_accepts_numpy_scalars():
    grid = {"hidden": np.arange(4, 6), "seed": np.arange(1)}
    search = GridSearchCV(create_classifier(epochs=1), grid, cv=2, error_score="raise").fit(
        *generate_sentiment_task(12)
    )
    assert np.isfinite(search.best_score_)


def test_fit_accepts_batches_of_empty_texts():
    classifier = create_classifier(batch_size=1, epochs=20).fit(["", "warm"], [0, 1])
    assert classifier.predict(["", "warm"]).tolist() == [0, 1]


def test_fit_logs_vector_coverage_of_normalized_tokens(caplog):
    external_vectors = Vectors(["great", "film"], np.eye(2))
    with caplog.at_level(logging.INFO, "natmal"):
        create_classifier(vectors=external_vectors, dim=None, epochs=1).fit(
            ["Great! film film", "dull film"], [0, 1]
        )
    assert "cover 2 of the 3 distinct words (66.7%), which are 80.0% of the text" in caplog.text


def test_to_vectors_clusters_words_by_class():
    keywords = {"a": ["warm"], "b": ["dull"], "c": ["좋다"], "d": ["싫다"]}
    texts, labels = generate_texts(keywords, 160, 0)
    classifier = create_classifier(char_ngrams=0).fit(texts, [label in "ac" for label in labels])
    learned = classifier.to_vectors()
    assert [learned.most_similar(word)[0][0] for word in ("Warm", "dull")] == ["좋다", "싫다"]


def test_fit_uses_token_lists_unchanged():
    classifier = create_classifier(epochs=1).fit([["New York", "!"], ["Seoul"]], [0, 1])
    assert set(classifier.to_vectors()) == {"New York", "!", "Seoul"}
    assert clone(classifier).get_params() == classifier.get_params()


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"model": "linear", "epochs": 3}, "--epochs.* does not apply to --model linear"),
        ({"model": "transformer", "directions": 1}, "--directions.* does not apply"),
        ({"model": "transformer", "hidden": 30}, "multiple of 4"),
        ({"model": "pretrained", "tokenizer": "kiwi"}, "--tokenizer.* does not apply"),
        ({"model": "gru", "freeze": True}, "needs vectors"),
        ({"model": "gru", "vectors": Vectors(["a"], [[1, 2]]), "dim": 3}, "the vectors have dim=2"),
        ({"model": "gru", "vectors": Vectors(["x"], [[1, 2]])}, "cover none"),
        ({"model": "gru", "vectors": "missing.safetensors"}, "missing.safetensors"),
        ({"model": "gru", "min_df": 9}, "no words to learn from"),
    ],
)
def test_fit_rejects_invalid_parameters(parameters, message):
    with pytest.raises(NatmalError, match=message):
        Classifier(**parameters).fit(["a b", "b c"], [0, 1])


def test_default_device_is_gpu_and_matches_cpu(tmp_path):
    train_variant("lstm").save(tmp_path / "model")
    loaded = Classifier.load(tmp_path / "model")
    cpu_logits = loaded.set_params(device="cpu").logits(EDGE_CASE_TEXTS)
    if torch.cuda.is_available():
        allocated_bytes = torch.cuda.memory_allocated()
        np.testing.assert_allclose(
            loaded.set_params(device=None).logits(EDGE_CASE_TEXTS), cpu_logits, 0, 1e-3
        )
        assert torch.cuda.memory_allocated() > allocated_bytes
    else:
        with pytest.raises(NatmalError, match="finds no GPU"):
            loaded.set_params(device="cuda").logits(EDGE_CASE_TEXTS)
