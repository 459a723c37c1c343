import pytest

from natmal import Word2Vec
from natmal.embeddings.training.config import compute_default_epochs

PETS = [
    "the fat cat sat on the mat",
    "the dog lay on the rug",
    "the cat chased the mouse",
    "a dog barked at the cat",
    "the bird sang in the tree",
]
CAPITALS = ["paris is in france", "berlin is in germany", "he is a king", "she is a queen"]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("lines", "context", "expected"),
    [(PETS, "the fat cat _ on the", "sat"), (CAPITALS, "paris is in _", "france")],
)
def test_default_cbow_learns_tiny_corpus(lines, context, expected, seed):
    model = Word2Vec(method="cbow", min_count=1, seed=seed).fit(lines)
    assert model.predict_word(context.replace("_", ""))[0][0] == expected


@pytest.mark.parametrize(
    ("token_count", "expected"), [(7, 2000), (600, 100), (1200, 50), (10**6, 10), (10**8, 5)]
)
def test_default_epochs_decrease_with_corpus_size(token_count, expected):
    assert compute_default_epochs(token_count) == expected


@pytest.mark.parametrize(("line_count", "expected"), [(599, 0), (600, 1 / 2)])
def test_default_sample_is_zero_only_for_tiny_corpus(line_count, expected):
    assert (
        Word2Vec(dim=2, epochs=1).fit(["a b"] * line_count).vectors.settings["sample"] == expected
    )


def test_epochs_emptied_by_subsampling_do_not_end_training():
    model = Word2Vec(dim=4, min_count=1, sample=0.02, epochs=50, seed=1).fit(["a b"])
    assert len(model.losses) == 50
