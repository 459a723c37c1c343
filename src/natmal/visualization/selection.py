"""Selection of the words to plot, their groups and their labels."""

import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from natmal.datasets.word_groups import Groups, read_groups
from natmal.errors import InputError, NatmalWarning, SettingError
from natmal.io.tabular.parameters import TableParameters
from natmal.parameters import format_parameter_name
from natmal.utils.arrays import Matrix
from natmal.utils.formatting import format_count
from natmal.vectors import search
from natmal.vectors.vectors import Vectors
from natmal.visualization.config import (
    MAX_GROUP_COUNT,
    MAX_POINT_COUNT,
    MAX_TSNE_POINT_COUNT,
    WordPlotParameters,
)
from natmal.visualization.projection import project_to_2d

UNGROUPED = -1
_DEFAULT_WORD_COUNT = 200
_MAX_KMEANS_SAMPLE_SIZE = 2_000


@dataclass
class WordSelection:
    """The words of a scatter plot.

    Attributes
    ----------
    words : list of str
        The words, in the model's spelling.
    matrix : ndarray of shape (word_count, dim)
        Their vectors, L2-normalized if `uses_cosine` is true.
    group_ids : ndarray of shape (word_count,)
        An index into `group_names` for each word, or `UNGROUPED`.
    group_names : list of str
        The legend entries.
    query_count : int
        The number of leading words whose neighbors follow them, or 0 without neighbors.
    uses_cosine : bool
        Whether the metric is cosine rather than Euclidean.
    """

    words: list[str]
    matrix: Matrix
    group_ids: NDArray[np.intp]
    group_names: list[str]
    query_count: int
    uses_cosine: bool

    def project_points(self, method: str, seed: int) -> NDArray[np.float64]:
        """Return a 2D point for each word."""
        matrix = self.matrix
        if method == "tsne" and not self.uses_cosine:
            # This t-SNE compares angles. With a large constant in an additional dimension, angles
            # are approximately proportional to Euclidean distances.
            matrix = matrix - matrix.mean(axis=0)
            offset = 10 * np.sqrt(matrix.var(axis=0).sum()) or 1
            matrix = np.pad(matrix, [(0, 0), (0, 1)], constant_values=offset)
        return project_to_2d(matrix, method, seed).astype(np.float64)


def resolve_unique_keys(vectors: Vectors, words: Iterable[object]) -> list[str]:
    """Apply `resolve_key` to each word, and remove duplicates."""
    return list(dict.fromkeys(resolve_key(vectors, word) for word in words))


def resolve_key(vectors: Vectors, word: object) -> str:
    """Return the model's spelling of a word or a numeric id, or its text if it is unknown."""
    return vectors.words[vectors.index(str(word))] if str(word) in vectors else str(word)


def resolve_groups(
    vectors: Vectors, groups: Groups, keys: Sequence[str], parameters: TableParameters | None = None
) -> dict[str, str]:
    """Return the group of each key that has a vector. A sequence has a group for each of `keys`."""
    pairs = read_groups(groups, keys, vectors.key_to_index, parameters)
    if not any(key for key, _ in pairs):
        raise InputError("The groups are empty: no word has a group.")
    group_by_word: dict[str, str] = {}
    unknown_keys = []
    composed_keys = set(keys) if keys is not vectors.words and vectors.subwords else ()
    for key, group in pairs:
        if key not in vectors and key not in composed_keys:
            unknown_keys.append(key)
        elif (other := group_by_word.setdefault(resolve_key(vectors, key), group)) != group:
            raise InputError(f"{key!r} is in two groups, {other!r} and {group!r}. Keep one.")
    if not group_by_word:
        raise InputError(
            f"No key of the groups has a vector. They start with {unknown_keys[:3]}, "
            f"and the model's words start with {list(vectors.words[:3])}."
        )
    if unknown_keys:
        warnings.warn(
            f"Skipped {format_count(len(unknown_keys), 'key')} of the groups, such as "
            f"{unknown_keys[0]!r}, that the model has no vector for.",
            NatmalWarning,
            stacklevel=4,
        )
    return group_by_word


def get_first_words(words: Sequence[str], count: int) -> list[str]:
    """Return the first `count` words, or raise `SettingError` if there are none."""
    if not words:
        raise SettingError("vectors has no words to plot.")
    return list(words[:count])


def sort_by_cluster_order(words: list[str], matrix: Matrix) -> list[str]:
    """Sort `words` by hierarchical clustering, so that clusters form blocks in a heatmap."""
    from scipy.cluster.hierarchy import leaves_list, linkage

    if len(words) < 3:
        return words
    order = leaves_list(linkage(matrix, "average", optimal_ordering=True))
    return [words[index] for index in order]


def check_words_or_commonest(words: Sequence[object], commonest: int | None) -> None:
    """Raise `SettingError` if both of these mutually exclusive parameters are set."""
    if words and commonest is not None:
        raise SettingError(f"Pass either words or {format_parameter_name('commonest')}, not both.")


def select_words(
    vectors: Vectors,
    query_words: Sequence[object],
    groups: Groups | None,
    config: WordPlotParameters,
) -> WordSelection:
    """Select the words for `plot_words`, and assign each one to a group."""
    check_words_or_commonest(query_words, config.commonest)
    if config.topn and not query_words:
        raise SettingError(
            f"{format_parameter_name('topn')} is {config.topn}, but it requires words whose "
            "neighbors to plot."
        )
    query_keys = resolve_unique_keys(vectors, query_words)
    keys = [resolve_key(vectors, word) for word in query_words] or vectors.words
    group_by_word = {} if groups is None else resolve_groups(vectors, groups, keys, config)
    if query_keys:
        default_topn = 0 if group_by_word else min(10, 60 // len(query_keys))
        topn = default_topn if config.topn is None else config.topn
        max_word_count = max(len(vectors), len(query_keys))
        _check_point_count(min(len(query_keys) * (topn + 1), max_word_count), config)
        query_by_word = _assign_neighbors(vectors, query_keys, topn, config.restrict_vocab)
        words = list(query_by_word)
        if topn and not group_by_word and 1 < len(query_keys) <= MAX_GROUP_COUNT:
            group_by_word = query_by_word
    elif group_by_word and config.commonest is None:
        words = [word for word in vectors.words if word in group_by_word]
    else:
        words = get_first_words(vectors.words, config.commonest or _DEFAULT_WORD_COUNT)
    _check_point_count(len(words), config)
    matrix = vectors[words]
    # The norm of a word vector is rarely informative, but normalizing low-dimensional latent
    # vectors would put them all on one circle.
    uses_cosine = config.metric == "cosine" if config.metric else vectors.dim > 3
    if uses_cosine:
        matrix = search.normalize_rows(matrix)
    if not query_keys and groups is None and 0 < 3 * config.clusters <= len(words):
        group_by_word = _assign_clusters(words, matrix, config)
    group_ids, group_names = _encode_groups(words, group_by_word)
    query_count = len(query_keys) if len(query_keys) < len(words) else 0
    return WordSelection(words, matrix, group_ids, group_names, query_count, uses_cosine)


def select_label_indices(
    points: NDArray[np.float64], label_count: int, priority_count: int
) -> NDArray[np.intp]:
    """Return the sorted indices of `label_count` points to label.

    The first `priority_count` points and the first point of each grid cell are preferred. The most
    frequent words alone would all lie in one region of the plot.
    """
    grid_shape = np.sqrt(label_count) * np.array([1, 2])  # A label is wider than it is tall.
    cells = np.floor((points - points.min(axis=0)) / (np.ptp(points, axis=0) + 1e-12) * grid_shape)
    is_preferred = np.arange(len(points)) < priority_count
    is_preferred[np.unique(cells, axis=0, return_index=True)[1]] = True
    return np.sort(np.argsort(~is_preferred, kind="stable")[:label_count])


def _check_point_count(point_count: int, config: WordPlotParameters) -> None:
    is_tsne = config.method == "tsne"
    max_count = MAX_TSNE_POINT_COUNT if is_tsne else MAX_POINT_COUNT
    if point_count > max_count:
        raise SettingError(
            f"Got {point_count:,} points, but {'t-SNE' if is_tsne else 'a plot'} supports up to "
            f"{max_count:,}. Pass fewer words, or reduce {format_parameter_name('commonest')} or "
            f"{format_parameter_name('topn')}."
        )


def _encode_groups(
    words: list[str], group_by_word: dict[str, str]
) -> tuple[NDArray[np.intp], list[str]]:
    """Return the group id of each word, and the names of the groups that occur in `words`."""
    used_names = {group_by_word.get(word) for word in words}
    names = [name for name in dict.fromkeys(group_by_word.values()) if name in used_names]
    if len(names) > MAX_GROUP_COUNT:
        raise SettingError(
            f"Got {len(names):,} groups, but a plot supports up to {MAX_GROUP_COUNT}. "
            "Merge or remove some groups."
        )
    if all(name.isdecimal() for name in names):
        names.sort(key=int)
    id_by_name = {name: group_id for group_id, name in enumerate(names)}
    group_ids = [
        id_by_name[group_by_word[word]] if word in group_by_word else UNGROUPED for word in words
    ]
    return np.array(group_ids), names


def _assign_neighbors(
    vectors: Vectors, queries: list[str], topn: int, restrict_vocab: int | None
) -> dict[str, str]:
    """Map each query to itself, and then each neighbor to its most similar query."""
    results = vectors.nearest(queries, topn, restrict_vocab=restrict_vocab) if topn else []
    matches = [
        (-score, word, query)
        for query, neighbors in zip(queries, results, strict=False)
        for word, score in neighbors
        if score  # A zero vector has a cosine of 0 with every word, so it has no neighbors.
    ]
    query_by_word = dict(zip(queries, queries, strict=True))
    for _, word, query in sorted(matches):
        query_by_word.setdefault(word, query)
    return query_by_word


def _assign_clusters(
    words: list[str], matrix: Matrix, config: WordPlotParameters
) -> dict[str, str]:
    """Map each word to a k-means cluster, named after frequent words near its centroid."""
    from scipy.cluster.vq import kmeans, vq

    sample = matrix[:: -(-len(matrix) // _MAX_KMEANS_SAMPLE_SIZE)]
    centroids = kmeans(sample, config.clusters, iter=5, seed=config.seed)[0]
    cluster_ids, distances = vq(matrix, centroids)
    distance_order, names = np.argsort(distances, kind="stable"), []
    for cluster_id in range(len(centroids)):
        members = distance_order[cluster_ids[distance_order] == cluster_id]
        central_members = np.sort(members[: max(3, len(members) // 10)])
        names.append(", ".join(words[index] for index in central_members[:3]))
    return {word: names[cluster_id] for word, cluster_id in zip(words, cluster_ids, strict=True)}
