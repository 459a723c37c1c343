"""Union-find over rows, and detection of rows whose features are contained in another row's.

`parents[row]` is an earlier row of the same group, or `row` itself for the first row of a group.
"""

from natmal.kernels.jit import kernel
from natmal.kernels.token_table import U64
from natmal.utils.arrays import Array, Int32Array, Int64Array

_MIN_OVERLAP = 4  # fewer features are a common phrase, not a copy
_MIN_CONTAINMENT = 0.8  # below 1, because each of two copies can add a word, such as "RT"
_MAX_PROBE_FREQUENCY = 20  # rows that share only more frequent features are template instances


@kernel
def _find_root(parents: Int64Array, row: int) -> int:
    while parents[row] != row:
        parents[row] = parents[parents[row]]
        row = parents[row]
    return row


@kernel
def merge_groups(parents: Int64Array, linked_rows: Int64Array) -> None:
    """Merge the group of each row with that of `linked_rows[row]`, and point rows at roots."""
    for row in range(len(parents)):
        if linked_rows[row] != row:
            first, second = _find_root(parents, row), _find_root(parents, linked_rows[row])
            parents[max(first, second)] = min(first, second)
    for row in range(len(parents)):
        parents[row] = parents[parents[row]]


@kernel
def link_near_duplicates(
    indices: Array,
    indptr: Int64Array,
    frequencies: Int32Array,
    last_rows: Int32Array,
    visit_markers: Int32Array,
    linked_rows: Int64Array,
) -> None:
    """Write an earlier near-duplicate of each row of a CSR matrix to `linked_rows`, if found.

    Features of only one row are unique. Two rows are near-duplicates if one has most of the
    other's non-unique features, and those are at least half of the features of each. For speed, a
    row is compared only with the latest row for which one of its rarest non-unique features was
    among the rarest too.
    `frequencies` has each column's row count. `last_rows` and `visit_markers` are per-column
    workspaces, filled with -1.
    """
    for row in range(len(linked_rows)):
        start, end = U64(indptr[row]), U64(indptr[row + 1])
        shared_count, min_frequency = 0, _MAX_PROBE_FREQUENCY
        for entry in range(start, end):
            frequency = frequencies[U64(indices[entry])]
            is_unique = frequency == 1  # arithmetic, because a branch would be mispredicted
            shared_count += 1 - is_unique
            min_frequency = min(min_frequency, frequency + is_unique * _MAX_PROBE_FREQUENCY)
        size = indptr[row + 1] - indptr[row]
        if shared_count < _MIN_OVERLAP or 2 * shared_count < size:
            continue
        candidate = -1
        for entry in range(start, end):
            column = U64(indices[entry])
            if frequencies[column] != min_frequency:
                continue
            last_row, last_rows[column] = last_rows[column], row
            if last_row < 0 or last_row == candidate or linked_rows[row] != row:
                continue
            if candidate < 0:
                for row_entry in range(start, end):
                    visit_markers[U64(indices[row_entry])] = row
            candidate, overlap, candidate_shared_count = last_row, 0, 0
            for candidate_entry in range(U64(indptr[candidate]), U64(indptr[candidate + 1])):
                overlap += visit_markers[U64(indices[candidate_entry])] == row
                candidate_shared_count += frequencies[U64(indices[candidate_entry])] > 1
            is_contained = overlap >= _MIN_CONTAINMENT * min(shared_count, candidate_shared_count)
            if is_contained and 2 * overlap >= max(size, indptr[candidate + 1] - indptr[candidate]):
                linked_rows[row] = candidate
