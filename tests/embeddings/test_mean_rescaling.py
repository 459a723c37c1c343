import numpy as np
import pytest

from natmal import Word2Vec
from natmal.embeddings.training import mean_rescaling
from natmal.kernels.subword_buffer import SubwordComposition

WORD_COUNT = 500
TWO_ROW_COMPOSITION = SubwordComposition(
    np.arange(0, 2 * WORD_COUNT + 1, 2),
    np.arange(2 * WORD_COUNT, dtype=np.int32),
    np.full(2 * WORD_COUNT, 0.5, np.float32),
)


def create_rows(mean_norm, row_count):
    """Create rows whose mean is `mean_norm` along the first axis."""
    noise = np.random.default_rng(row_count + int(10 * abs(mean_norm))).normal(
        0, 0.3, (row_count, 8)
    )
    return (noise - noise.mean(axis=0) + mean_norm * np.eye(8)[0]).astype(np.float32)


@pytest.mark.parametrize(
    ("composition", "row_count"), [(None, WORD_COUNT), (TWO_ROW_COMPOSITION, 2 * WORD_COUNT)]
)
def test_rescaling_moves_mean_to_outputs_and_preserves_scores(composition, row_count):
    inputs, outputs = create_rows(2, row_count), create_rows(-1, WORD_COUNT)
    scores = inputs @ outputs.T
    mean_rescaling.rescale_mean_direction(inputs, outputs, composition)
    assert [inputs[:, 0].mean(), outputs[:, 0].mean()] == pytest.approx([1, -2], abs=1e-4)
    np.testing.assert_allclose(inputs @ outputs.T, scores, atol=1e-4)


@pytest.mark.parametrize(("input_mean", "output_mean"), [(1, -3), (1, 1), (0, -1)])
def test_rescaling_skips_balanced_weights(input_mean, output_mean):
    inputs, outputs = create_rows(input_mean, WORD_COUNT), create_rows(output_mean, WORD_COUNT)
    original_bytes = inputs.tobytes(), outputs.tobytes()
    mean_rescaling.rescale_mean_direction(inputs, outputs, None)
    assert (inputs.tobytes(), outputs.tobytes()) == original_bytes


@pytest.mark.parametrize("threads", [2, 4])
def test_multithreaded_fit_rescales_without_changing_predictions(tmp_path, monkeypatch, threads):
    monkeypatch.setattr("natmal.embeddings.training.scheduler._MIN_ROUND_COUNT", 1)
    items = np.random.default_rng(0).integers(25, size=(15_000, 20))
    np.savetxt(tmp_path / "items.txt", items * 40 + np.arange(15_000)[:, None] % 40, "w%d")

    def fit_with_ratio(ratio):
        monkeypatch.setattr(mean_rescaling, "_SINGLE_THREAD_RATIO", ratio)
        model = Word2Vec(threads=threads, seed=1, epochs=1).fit(tmp_path / "items.txt")
        return np.linalg.norm(model.vectors.matrix.mean(axis=0)), dict(model.predict_context("w0"))

    (mean, predicted), (new_mean, new_predicted) = fit_with_ratio(np.inf), fit_with_ratio(0.01)
    assert new_mean == pytest.approx(mean / 4 if threads > 2 else mean, rel=1e-3)
    assert new_predicted == pytest.approx(predicted, rel=1e-3)
