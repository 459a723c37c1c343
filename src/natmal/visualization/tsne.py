"""t-SNE (van der Maaten and Hinton, 2008), with exact cosine neighbors and Barnes-Hut repulsion."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from natmal.kernels.memory_layout import CACHE_LINE_FLOATS
from natmal.kernels.tsne import NODE_FIELD_COUNT, compute_attraction, compute_repulsion
from natmal.utils.arrays import Matrix
from natmal.utils.progress import show_progress
from natmal.vectors.search import build_neighbor_graph

PERPLEXITY = 15
# Each phase is (exaggeration, step count). Early exaggeration lets clusters form.
_PHASES = [(12, 100), (1, 400)]
_MOMENTUM = 0.8
_MAX_STEP_SIZE = 5
_BARNES_HUT_TOLERANCE = 0.1
_TREE_REBUILD_INTERVAL = 25  # In steps.


def optimize_layout(unit_rows: Matrix, initial_points: Matrix) -> Matrix:
    """Return a 2D point per L2-normalized row, by gradient descent from `initial_points`."""
    points = initial_points.copy()
    total_step_count = sum(step_count for _, step_count in _PHASES)
    with (
        show_progress("Mapping", total_step_count, "steps") as advance_progress,
        ThreadPoolExecutor(1) as executor,
    ):
        affinities = compute_affinities(unit_rows)
        csr_arrays = affinities.data, affinities.indices, affinities.indptr
        attraction = np.empty_like(points)
        for exaggeration, step_count in _PHASES:
            learning_rate = len(points) / exaggeration  # Belkina et al., 2019.
            velocity, gains = np.zeros_like(points), np.ones_like(points)
            for step in range(step_count):
                future = executor.submit(compute_attraction, points, *csr_arrays, attraction)
                if step % _TREE_REBUILD_INTERVAL == 0:
                    tree = BarnesHutTree(points)
                repulsion = tree.compute_forces(points)
                future.result()
                gradient = exaggeration * attraction - repulsion
                # The gain of a coordinate grows while its update keeps the same sign.
                gains = np.where(gradient * velocity < 0, gains + 0.2, gains * 0.8).clip(0.01)
                velocity = _MOMENTUM * velocity - learning_rate * gains * gradient
                points += velocity.clip(-_MAX_STEP_SIZE, _MAX_STEP_SIZE, out=velocity)
                advance_progress(1)
    return points


def compute_affinities(unit_rows: Matrix) -> csr_array:
    """Return the joint probabilities P: symmetric, summing to 1, and nonzero only for neighbors."""
    row_count = len(unit_rows)
    neighbor_count = min(3 * PERPLEXITY, row_count - 1)
    indices, cosines = build_neighbor_graph(unit_rows, neighbor_count)
    probabilities = _compute_conditional_probabilities(cosines, max(neighbor_count / 3, 1))
    indptr = np.arange(0, row_count * neighbor_count + 1, neighbor_count, dtype=np.int32)
    conditional = csr_array(
        (probabilities.ravel() / (2 * row_count), indices.ravel(), indptr), (row_count, row_count)
    )
    return conditional + conditional.T


def _compute_conditional_probabilities(cosines: Matrix, perplexity: float) -> Matrix:
    """Return the softmax of each row, at the temperature that gives it `perplexity`."""
    shifted_cosines = cosines - cosines.max(axis=1, keepdims=True)
    log_beta = np.full((len(cosines), 1), 8, np.float32)  # Beta is the inverse temperature.
    for iteration in range(16):  # Binary search.
        logits = shifted_cosines * np.exp(log_beta)
        probabilities: Matrix = np.exp(logits.clip(-40))  # Clipping avoids slow subnormal floats.
        sums = probabilities.sum(axis=1, keepdims=True)
        entropy = np.log(sums) - np.vecdot(probabilities, logits)[:, None] / sums
        log_beta += np.sign(entropy - np.log(perplexity)) * 6 / 2**iteration
    probabilities /= sums
    return probabilities


class BarnesHutTree:
    """A k-d tree over 2D points. It stays efficient while they remain near their initial values."""

    def __init__(self, points: Matrix) -> None:
        leaf_count = 1 << ((len(points) - 1) // CACHE_LINE_FLOATS).bit_length()
        self._order = _compute_tree_order(points, leaf_count)
        self._inverse_order = self._order.argsort()
        self._nodes = np.empty((2 * leaf_count, NODE_FIELD_COUNT), np.float32)
        self._scratch = np.zeros(3 * CACHE_LINE_FLOATS, np.float32)

    def compute_forces(self, points: Matrix) -> Matrix:
        """Return the normalized repulsive force on each point from all the others."""
        sorted_points, forces = points.take(self._order, axis=0), np.empty_like(points)
        q_sum = compute_repulsion(
            sorted_points, _BARNES_HUT_TOLERANCE, self._nodes, self._scratch, forces
        )
        return forces.take(self._inverse_order, axis=0) / q_sum


def _compute_tree_order(points: Matrix, leaf_count: int) -> NDArray[np.intp]:
    """Return the k-d tree order: each segment is sorted along its longer axis, then halved."""
    order = indices = np.arange(len(points))
    for level in range(leaf_count.bit_length() - 1):
        segment_length = leaf_count * CACHE_LINE_FLOATS >> level
        starts, segment_ids = indices[::segment_length], indices // segment_length
        ordered = points.take(order, axis=0)
        extents = np.maximum.reduceat(ordered, starts) - np.minimum.reduceat(ordered, starts)
        coordinates = ordered[indices, extents.argmax(axis=1)[segment_ids]]
        order = order[np.argsort(coordinates + segment_ids * (2.0 * extents.max()))]
    return order
