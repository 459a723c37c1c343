"""The attractive and repulsive forces of t-SNE in 2D, with q = 1 / (1 + squared distance).

Repulsion uses the Barnes-Hut approximation, but the points of a leaf traverse the tree together,
one per SIMD lane. The tree has a heap layout: node k has the children 2k and 2k + 1. Its leaves are
consecutive segments of `CACHE_LINE_FLOATS` points, which must be ordered so that each is compact.
"""

import numpy as np

from natmal.kernels import simd
from natmal.kernels.jit import get_item, inline, kernel
from natmal.kernels.memory_layout import CACHE_LINE_FLOATS
from natmal.utils.arrays import Float32Array, Int32Array

# A node stores its centroid's x and y, its point count, and its variance: the mean squared
# distance from the centroid.
NODE_FIELD_COUNT = 4
_ZERO, _ONE = np.float32(0), np.float32(1)


@kernel
def compute_attraction(
    points: Float32Array,
    affinities: Float32Array,
    indices: Int32Array,
    indptr: Int32Array,
    forces: Float32Array,
) -> None:
    """Set forces[i] to the sum over j of p[i, j] * q * (points[i] - points[j]).

    `affinities`, `indices` and `indptr` are the CSR arrays of p.
    """
    for row in range(len(points)):
        x, y = points[row, 0], points[row, 1]
        force_x = force_y = _ZERO
        for offset in range(indptr[row], indptr[row + 1]):
            neighbor = np.uintp(get_item(indices, offset))
            dx, dy = x - points[neighbor, 0], y - points[neighbor, 1]
            weight = get_item(affinities, offset) / (_ONE + dx * dx + dy * dy)
            force_x += weight * dx
            force_y += weight * dy
        forces[row, 0], forces[row, 1] = force_x, force_y


@kernel
def compute_repulsion(
    points: Float32Array,
    tolerance: float,
    nodes: Float32Array,
    scratch: Float32Array,
    forces: Float32Array,
) -> float:
    """Set forces[i] to the sum over j of q * q * (points[i] - points[j]). Return the sum of all q.

    A node approximates its points if their variance is at most `tolerance` / q. `nodes` has twice
    as many rows as there are leaves, rounded up to a power of two. `scratch` has
    3 * `CACHE_LINE_FLOATS` floats.
    """
    _compute_node_statistics(points, nodes)
    first_leaf, q_total = len(nodes) // 2, 0.0
    axes, lanes = (0, CACHE_LINE_FLOATS), simd.CACHE_LINE_LANES
    for start in range(0, len(points), CACHE_LINE_FLOATS):
        lane_count = min(CACHE_LINE_FLOATS, len(points) - start)
        min_x = max_x = points[start, 0]
        min_y = max_y = points[start, 1]
        for lane in range(lane_count):
            x, y = points[start + lane, 0], points[start + lane, 1]
            scratch[lane], scratch[CACHE_LINE_FLOATS + lane] = x, y
            min_x, max_x, min_y, max_y = min(min_x, x), max(max_x, x), min(min_y, y), max(max_y, y)
        positions = simd.load(scratch, axes, 0, lanes)
        force, q_sum = simd.zeros(axes, lanes), simd.zeros((0,), lanes)

        node = 1
        while node:
            x, y, count, variance = nodes[node, 0], nodes[node, 1], nodes[node, 2], nodes[node, 3]
            dx, dy = x - min(max(x, min_x), max_x), y - min(max(y, min_y), max_y)
            if variance <= tolerance * (_ONE + dx * dx + dy * dy):
                delta = positions - simd.broadcast_lanes(
                    nodes, node * NODE_FIELD_COUNT, axes, lanes
                )
                q = 1 / (1 + simd.sum_rows(delta * delta))
                q_sum += count * q
                force += count * q * q * delta
            elif node < first_leaf:
                node *= 2
                continue
            else:
                leaf_start = (node - first_leaf) * CACHE_LINE_FLOATS
                for index in range(leaf_start, leaf_start + int(count)):
                    delta = positions - simd.broadcast_lanes(points, index * 2, axes, lanes)
                    q = 1 / (1 + simd.sum_rows(delta * delta))
                    q_sum += q
                    force += q * q * delta
            while node & 1:  # Ascend from completed subtrees. The node is 0 after the last one.
                node >>= 1
            node += node > 0

        simd.store(scratch, axes, 0, force)
        simd.store(scratch, 2 * CACHE_LINE_FLOATS, 0, q_sum)
        for lane in range(lane_count):
            forces[start + lane, 0] = scratch[lane]
            forces[start + lane, 1] = scratch[CACHE_LINE_FLOATS + lane]
            # Subtract the q of the point with itself.
            q_total += scratch[2 * CACHE_LINE_FLOATS + lane] - 1
    return q_total


@inline
def _compute_node_statistics(points: Float32Array, nodes: Float32Array) -> None:
    first_leaf = len(nodes) // 2
    for leaf in range(first_leaf):
        start = min(leaf * CACHE_LINE_FLOATS, len(points))
        stop = min((leaf + 1) * CACHE_LINE_FLOATS, len(points))
        x = y = variance = 0.0
        weight = 1 / max(stop - start, 1)
        for index in range(start, stop):
            x += weight * points[index, 0]
            y += weight * points[index, 1]
        for index in range(start, stop):
            dx, dy = points[index, 0] - x, points[index, 1] - y
            variance += weight * (dx * dx + dy * dy)
        _write_node(nodes, first_leaf + leaf, x, y, stop - start, variance)
    for node in range(first_leaf - 1, 0, -1):
        left, right = 2 * node, 2 * node + 1
        count = nodes[left, 2] + nodes[right, 2]
        weight = nodes[right, 2] / max(count, _ONE)
        dx, dy = nodes[right, 0] - nodes[left, 0], nodes[right, 1] - nodes[left, 1]
        squared_distance = dx * dx + dy * dy
        variance = (1 - weight) * (nodes[left, 3] + weight * squared_distance)
        variance += weight * nodes[right, 3]
        _write_node(
            nodes, node, nodes[left, 0] + weight * dx, nodes[left, 1] + weight * dy, count, variance
        )


@inline
def _write_node(
    nodes: Float32Array, node: int, x: float, y: float, count: float, variance: float
) -> None:
    nodes[node, 0], nodes[node, 1], nodes[node, 2], nodes[node, 3] = x, y, count, variance
