"""fastText's tasks in sweep.py. Each function does the setup and returns the timed call."""

from functools import partial

import fasttext
from sweep_queries import bind_unseen_query


def prepare_loading(model_path):
    return partial(fasttext.load_model, model_path)


def prepare_unseen_query(model_path, query_name, words_path):
    return bind_unseen_query(fasttext.load_model(model_path), query_name, words_path)
