import numpy as np
import pytest

from natmal.kernels.delta_codec import (
    DIRECTION_COUNT,
    SCRATCH_PREFIX_SIZE,
    Curvature,
    add_deltas,
    apply_deltas,
    encode_deltas,
)
from natmal.kernels.memory_layout import CACHE_LINE_FLOATS, get_padded_width

ROW_COUNT = 40


def to_bfloat16(values):
    return (values.astype(np.float32).view(np.uint32) >> 16).astype(np.uint16)


def to_float32(values):
    return (values.astype(np.uint32) << 16).view(np.float32)


def create_random_deltas(rng, dim):
    changed_mask = rng.random(ROW_COUNT) < 0.6
    dense = to_float32(to_bfloat16(rng.normal(size=(ROW_COUNT, dim)))) * changed_mask[:, None]
    return changed_mask, to_bfloat16(dense[changed_mask]), dense


@pytest.mark.parametrize("dim", [3, 16, 100])
def test_encode_deltas_damps_each_direction_by_its_curvature(dim):
    rng, width = np.random.default_rng(0), get_padded_width(dim)
    synchronized = np.zeros((ROW_COUNT, width), np.float32)
    synchronized[:, :dim] = rng.normal(size=(ROW_COUNT, dim))
    weights = synchronized.copy()
    weights[::2, :dim] += rng.normal(size=(ROW_COUNT // 2, dim))
    weights[1, dim - 1] += 1
    rows = rng.permutation(ROW_COUNT)
    step_sizes = rng.uniform(0, 3, ROW_COUNT).astype(np.float32)
    basis = np.linalg.qr(rng.normal(size=(width, width)))[0].astype(np.float32)
    eigenvalues = np.full(width, 0.2, np.float32)
    eigenvalues[:DIRECTION_COUNT] = rng.uniform(1, 9, DIRECTION_COUNT)
    offsets = tuple(range(0, DIRECTION_COUNT * width, width))
    directions = basis[:DIRECTION_COUNT].flatten()
    curvature = Curvature(directions, offsets[:6], offsets[6:], eigenvalues[:CACHE_LINE_FLOATS])

    mask, values = np.empty(ROW_COUNT, bool), np.empty((ROW_COUNT, dim), np.uint16)
    scratch = np.empty(SCRATCH_PREFIX_SIZE + width, np.float32)
    changed_count = encode_deltas(
        weights, synchronized, rows, step_sizes, 8 * step_sizes, curvature, mask, values, scratch
    )

    scaled_steps = step_sizes[:, None] * eigenvalues
    factors = np.hypot(1, scaled_steps) / np.hypot(1, 8 * scaled_steps)
    expected = ((weights - synchronized)[rows] @ basis.T * factors @ basis)[:, :dim]
    assert mask.tolist() == ((rows % 2 == 0) | (rows == 1)).tolist()
    actual = to_float32(values[:changed_count])
    np.testing.assert_allclose(actual, expected[mask], rtol=2**-8, atol=1e-6)


def test_add_deltas_matches_dense_sum():
    rng = np.random.default_rng(0)
    left_mask, left_values, left_dense = create_random_deltas(rng, 21)
    right_mask, right_values, right_dense = create_random_deltas(rng, 21)
    union_mask = left_mask | right_mask
    sums = np.empty((union_mask.sum(), 21), np.uint16)
    add_deltas(left_mask, left_values, right_mask, right_values, sums)
    np.testing.assert_allclose(to_float32(sums), (left_dense + right_dense)[union_mask], rtol=2**-8)


def test_apply_deltas_overwrites_only_changed_rows():
    rng = np.random.default_rng(0)
    changed_mask, values, dense = create_random_deltas(rng, 21)
    weights, synchronized = rng.normal(size=(2, ROW_COUNT, 21)).astype(np.float32)
    rows, original, expected = rng.permutation(ROW_COUNT), weights.copy(), synchronized.copy()
    apply_deltas(weights, synchronized, rows, changed_mask, values)
    expected[rows] += dense
    np.testing.assert_array_equal(synchronized, expected)
    np.testing.assert_array_equal(weights[rows[changed_mask]], expected[rows[changed_mask]])
    np.testing.assert_array_equal(weights[rows[~changed_mask]], original[rows[~changed_mask]])
