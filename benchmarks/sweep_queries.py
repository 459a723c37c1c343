"""Queries of sweep.py that have the same code for every tool."""

from functools import partial

from text_files import read_lines


def sample_evenly(items, count):
    return [items[index * len(items) // count] for index in range(count)]


def get_each_vector(vectors, words):
    for word in words:
        _ = vectors[word]


def get_vectors(vectors, words):
    return vectors[words]


def check_membership(vectors, words):
    for word in words:
        _ = word in vectors
        _ = word + "q" in vectors


def compute_similarities(vectors, words):
    for word in words:
        vectors.similarity(word, "the")


def find_outliers(vectors, words):
    for word in words:
        vectors.doesnt_match([word, "the", "of", "in"])


def find_each_neighbors(vectors, words):
    for word in words:
        vectors.most_similar(word)


def find_cosmul_neighbors(vectors, words):
    for word in words:
        vectors.most_similar_cosmul([word, "the"], ["of"])


def find_batch_neighbors(vectors, words):
    """Only natmal has a batch query. The peer of this function is `find_each_neighbors`."""
    return vectors.nearest(words)


def bind_query(vectors, query_name, word_count, warms_up):
    """Return a call of the function `query_name` on words spread evenly over the vocabulary."""
    words = sample_evenly(vectors.index_to_key, word_count)
    call = partial(globals()[query_name], vectors, words)
    if warms_up:
        call()
    return call


def bind_unseen_query(vectors, query_name, words_path):
    words = read_lines(words_path)
    _ = vectors[words[0]]
    return partial(globals()[query_name], vectors, words)


def get_stacked_vectors(vectors, words):
    """The counterpart of `get_vectors` for fastText, which has no lookup of a list."""
    import numpy as np

    return np.array([vectors[word] for word in words])


def transform_each_text(transform, texts):
    for text in texts:
        transform([text])
