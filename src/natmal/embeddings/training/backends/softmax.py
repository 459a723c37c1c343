"""The exact softmax, as matrix products over small batches of windows."""

import numpy as np
from scipy import sparse
from threadpoolctl import ThreadpoolController

from natmal.embeddings.training.trainer import Job, Trainer, check_memory
from natmal.errors import SettingError
from natmal.kernels.context_windows import ChunkedCorpus, allocate_windows, find_windows
from natmal.kernels.subword_buffer import SubwordComposition
from natmal.parameters import format_parameter_name
from natmal.utils.arrays import BoolArray, Float32Array, Float64Array, concatenate_ranges

_FLOPS_PER_THREAD = 3e10  # A conservative estimate for a recent core.
_MAX_TRAINING_HOURS = 24
_MAX_GRADIENT_NORM = 5
_MAX_SCORES_PER_BATCH = 1 << 23
# Threads synchronize after every matrix product. On a loaded machine, that costs more than a
# product of fewer multiplications than this.
_MIN_PARALLEL_PRODUCT_SIZE = 1 << 25


def compute_gradients(
    hidden: Float32Array, outputs: Float32Array, targets: sparse.coo_array
) -> tuple[float, Float32Array, Float32Array]:
    """Return the summed loss, and its gradients with respect to `hidden` and `outputs`.

    `targets[i, w]` is the number of times that row i of `hidden` should predict the word w.
    """
    scores = hidden @ outputs.T
    scores -= scores.max(axis=1, keepdims=True)
    target_scores = scores[targets.coords]
    errors = np.exp(scores, out=scores)
    normalizers, target_counts = errors.sum(axis=1), targets.sum(axis=1)
    loss = target_counts @ np.log(normalizers) - targets.data @ target_scores
    errors *= (target_counts / normalizers)[:, None]
    np.subtract.at(errors, targets.coords, targets.data)
    return float(loss), errors @ outputs, errors.T @ hidden


def _compute_clipped_step(gradient: Float32Array, learning_rate: float) -> Float32Array:
    """Clip and scale each row in place. A phrase repeated within a batch would overshoot."""
    norms = np.sqrt(np.einsum("ij,ij->i", gradient, gradient))
    gradient *= (learning_rate / np.maximum(1, norms / _MAX_GRADIENT_NORM))[:, None]
    return gradient


class SoftmaxTrainer(Trainer):
    """A trainer with one worker, whose matrix products use the threads."""

    def __init__(
        self,
        text: ChunkedCorpus,
        update_rates: Float64Array,
        composition: SubwordComposition | None,
        *,
        dim: int,
        cbow: bool,
        thread_count: int,
        epoch_count: int,
    ) -> None:
        word_count = len(update_rates)
        flops = 6 * word_count * dim * update_rates.sum() * len(text.ids) * epoch_count
        if (hours := flops / (_FLOPS_PER_THREAD * thread_count) / 3600) > _MAX_TRAINING_HOURS:
            raise SettingError(
                f"A softmax over {word_count:,} words would take about {hours / 24:.1f} days. Set "
                f"{format_parameter_name('loss')} to negative or hierarchical, or lower "
                f"{format_parameter_name('max_vocab')}."
            )
        identity = np.arange(word_count + 1), np.arange(word_count), np.ones(word_count)
        offsets, rows, weights = composition or identity
        self._composition = sparse.csr_array((weights, rows, offsets))
        input_count = self._composition.shape[1]
        check_memory(4 * dim * (input_count + 2 * word_count), word_count, dim)
        self.inputs = np.zeros((input_count, dim), np.float32)
        self.outputs = np.zeros((word_count, dim), np.float32)
        self.workers = [self._run_job]
        self._text, self._cbow, self._is_aborted = text, cbow, False
        self._frozen_mask: BoolArray | None = None
        self._windows = allocate_windows(text)
        # A batch's updates are summed, so it should contain the most frequent word about once.
        max_batch_size = min(256, _MAX_SCORES_PER_BATCH / word_count)
        self._batch_size = max(1, int(min(update_rates.sum() / update_rates.max(), max_batch_size)))
        is_parallel = self._batch_size * word_count * dim >= _MIN_PARALLEL_PRODUCT_SIZE
        self._thread_count = thread_count if is_parallel else 1
        # Finding the thread pools takes longer than an epoch of a tiny corpus.
        self._thread_pools = ThreadpoolController()

    def start_phase(self, frozen: BoolArray | None) -> None:
        self._frozen_mask = frozen

    def abort(self) -> None:
        self._is_aborted = True

    def _run_job(self, job: Job) -> tuple[float, int]:
        loss_sum, prediction_count = 0.0, 0
        # An overflow results in a non-finite loss, which the scheduler reports.
        with self._thread_pools.limit(limits=self._thread_count), np.errstate(all="ignore"):
            for chunk_index, chunk_start in enumerate(job.chunk_starts):
                begin, end, _ = find_windows(self._text, chunk_start, job.seed, self._windows)
                for start in range(begin, end, self._batch_size):
                    if self._is_aborted:
                        return loss_sum, prediction_count
                    rate = np.interp(
                        chunk_index + start / end, (0, len(job.chunk_starts)), job.learning_rates
                    )
                    stop = min(start + self._batch_size, end)
                    loss, count = self._train_batch(start, stop, float(rate))
                    loss_sum, prediction_count = loss_sum + loss, prediction_count + count
        return loss_sum, prediction_count

    def _train_batch(self, start: int, stop: int, learning_rate: float) -> tuple[float, int]:
        word_ids, left, right, _ = self._windows
        centers = np.arange(start, stop)
        sizes = right[centers] - left[centers]
        window_ids = np.arange(len(centers)).repeat(sizes)
        positions = concatenate_ranges(left[centers], sizes)
        positions += positions >= centers[window_ids]
        context = self._create_count_matrix(window_ids, word_ids[positions])
        center = self._create_count_matrix(np.arange(len(centers)), word_ids[centers])
        sources, targets = (context, center) if self._cbow else (center, context)

        composition = self._composition[sources.coords[1]]
        batch_rows = sources.coords[0].repeat(np.diff(composition.indptr))
        weights = (composition.data / sources.sum(axis=1)[batch_rows]).astype(np.float32)
        averaging = sparse.csr_array(
            (weights, (batch_rows, composition.indices)), (len(centers), len(self.inputs))
        )
        loss, hidden_gradient, output_gradient = compute_gradients(
            averaging @ self.inputs, self.outputs, targets
        )
        self.outputs -= _compute_clipped_step(output_gradient, learning_rate)
        # As in the kernel, each row of a mean receives the full update.
        frozen_mask, rows = self._frozen_mask, composition.indices
        trainable = slice(None) if frozen_mask is None else ~frozen_mask[rows]
        steps = _compute_clipped_step(hidden_gradient, learning_rate)
        np.subtract.at(self.inputs, rows[trainable], steps[batch_rows[trainable]])
        return loss, targets.nnz

    def _create_count_matrix(self, rows: np.ndarray, word_ids: np.ndarray) -> sparse.coo_array:
        ones = np.ones(len(rows), np.float32)
        return sparse.coo_array((ones, (rows, word_ids)), (rows[-1] + 1, len(self.outputs)))
