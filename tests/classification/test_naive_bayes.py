import numpy as np
from scipy.sparse import random_array
from sklearn.naive_bayes import MultinomialNB

from natmal.classification.backends.naive_bayes import train_naive_bayes
from natmal.datasets.splits import Fold
from natmal.features.term_counts import CsrMatrix


def test_train_naive_bayes_scores_held_out_rows_without_their_counts():
    matrix = (3 * random_array((60, 200), density=0.02, format="csr", rng=0)).ceil()
    classes, rows = np.arange(60) % 3, np.arange(60)
    folds = [Fold(rows[rows % 5 != index], rows[rows % 5 == index]) for index in range(2)]
    expected = []
    for fold in folds:
        counts = matrix.toarray()[:, matrix[fold.train].sum(axis=0) > 0]
        reference = MultinomialNB(alpha=0.5).fit(counts[fold.train], classes[fold.train])
        expected.append(reference.predict_joint_log_proba(counts[fold.validation]))
    logits = train_naive_bayes(None, [CsrMatrix.from_scipy(matrix)], classes, folds, 0.5)[1]
    np.testing.assert_allclose(logits, np.concatenate(expected))
