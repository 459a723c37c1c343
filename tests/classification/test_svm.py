import numpy as np
import pytest
from scipy.sparse import csr_array
from sklearn.svm import LinearSVC

from natmal.classification.backends.svm import fit_svms
from natmal.kernels.sparse_linear import KernelCsrMatrix


@pytest.mark.parametrize("svm_count", [1, 4, 16])
def test_fit_svms_reaches_liblinear_optimum_on_selected_rows(svm_count):
    rng = np.random.default_rng(0)
    values = (rng.random((600, 80)) < 0.1) * rng.random((600, 80))
    noise = rng.normal(0.3, 0.3, (600, svm_count))
    signs = np.sign(values @ rng.normal(size=(80, svm_count)) + noise)
    inverse_penalties = np.vstack([rng.uniform(0.2, 3, (80, svm_count)), np.ones(svm_count)])
    matrix = KernelCsrMatrix.from_matrix(csr_array(values))
    weights = fit_svms(matrix, np.arange(500), np.float32(signs), np.float32(inverse_penalties))

    def compute_objective(svm_weights, column):
        margins = signs[:500, column] * (values[:500] @ svm_weights[:-1] + svm_weights[-1])
        penalty = (svm_weights**2 / inverse_penalties[:, column]).sum()
        return penalty + (np.maximum(1 - margins, 0) ** 2).sum()

    for column in range(svm_count):
        scale = np.sqrt(inverse_penalties[:-1, column])
        reference = LinearSVC(C=0.5, tol=1e-8).fit(values[:500] * scale, signs[:500, column])
        reference_weights = np.append(reference.coef_[0] * scale, reference.intercept_)
        optimum = compute_objective(reference_weights, column)
        assert optimum <= compute_objective(weights[:, column], column) < 1.01 * optimum
