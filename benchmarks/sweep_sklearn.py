"""scikit-learn's tasks in sweep.py. Each function does the setup and returns the timed call."""

from functools import partial

from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn_pipelines import create_pipeline, train_pipeline
from sweep_queries import sample_evenly, transform_each_text
from text_files import LABEL_COLUMN, TEXT_COLUMN, read_column, read_lines


def prepare_lsa(corpus):
    from sklearn.decomposition import TruncatedSVD

    def fit_lsa():
        matrix = TfidfVectorizer(min_df=2).fit_transform(read_lines(corpus))
        return TruncatedSVD(min(100, matrix.shape[1])).fit_transform(matrix)

    return fit_lsa


def prepare_counting(corpus):
    texts = read_lines(corpus)
    return lambda: CountVectorizer().fit_transform(texts)


def prepare_tfidf(corpus):
    return lambda: TfidfVectorizer(ngram_range=(1, 2)).fit_transform(read_lines(corpus))


def prepare_single_transforms(corpus):
    texts = read_lines(corpus)
    vectorizer = CountVectorizer().fit(texts)
    return partial(transform_each_text, vectorizer.transform, sample_evenly(texts, 200))


def prepare_training(model, table_path, output):
    return partial(train_pipeline, model, table_path, output)


def prepare_prediction(table_path):
    texts, labels = read_column(table_path, TEXT_COLUMN), read_column(table_path, LABEL_COLUMN)
    return partial(create_pipeline("linear").fit(texts, labels).decision_function, texts)
