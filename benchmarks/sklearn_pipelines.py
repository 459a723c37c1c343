"""The scikit-learn counterparts of natmal's classifiers."""

import csv
import pickle
from pathlib import Path

import pandas as pd
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline, make_union
from sklearn.svm import LinearSVC

TOKEN_PATTERN = r"\w+"  # Like natmal's tokenizer, it keeps single characters.


def create_pipeline(model):
    """Return the counterpart of `Classifier(model=model)`, for "nb" or "linear"."""
    if model == "nb":
        return make_pipeline(CountVectorizer(token_pattern=TOKEN_PATTERN), MultinomialNB())
    features = make_union(
        TfidfVectorizer(ngram_range=(1, 2), binary=True, token_pattern=TOKEN_PATTERN),
        TfidfVectorizer(analyzer="char", ngram_range=(1, 5), binary=True),
    )
    return make_pipeline(features, LinearSVC(C=0.5))


def train_pipeline(model, table_path, output):
    """Read a TSV file with the columns id, text and label, and save the fitted pipeline."""
    table = pd.read_csv(table_path, sep="\t", quoting=csv.QUOTE_NONE, keep_default_na=False)
    pipeline = create_pipeline(model).fit(table.iloc[:, 1], table["label"])
    with Path(output).open("wb") as file:
        pickle.dump(pipeline, file)
