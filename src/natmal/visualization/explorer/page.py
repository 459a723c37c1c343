"""`explore`: an interactive map of word vectors as one self-contained HTML page.

The page consists of the files in `static/` and a JSON block with the vectors and their layout.
"""

import base64
import hashlib
import html
import json
import string
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from natmal.errors import InputError
from natmal.io import files
from natmal.parameters import Constraint, Parameters, create_integer_constraint, declare_parameter
from natmal.utils.arrays import Matrix
from natmal.vectors.search import normalize_rows
from natmal.vectors.validation import check_vectors
from natmal.vectors.vectors import Vectors
from natmal.visualization.projection import project_to_2d

_STATIC_DIRECTORY = Path(__file__).parent / "static"
# The scripts are concatenated in this order. Each one uses only those before it.
_SCRIPT_NAMES = [
    "embeddings.js",
    "normalization.js",
    "edit_distance.js",
    "vocabulary.js",
    "camera.js",
    "label_layout.js",
    "point_renderer.js",
    "map_view.js",
    "gestures.js",
    "dom.js",
    "url_state.js",
    "search_box.js",
    "answer_panel.js",
    "main.js",
]
_MAX_VALUE_COUNT = 100_000_000  # More would approach the maximum string length of browsers.
_BASE64_ALPHABET = f"{string.ascii_uppercase}{string.ascii_lowercase}{string.digits}+/".encode()
_MAX_CLUSTER_COUNT = 24
_CASED_CODE_POINT_LIMIT = 0x1F000  # No later code point has a letter case.
_TEXT_CONSTRAINT = Constraint("text", lambda value: isinstance(value, str))


@dataclass(kw_only=True, eq=False)
class ExploreParameters(Parameters):
    """The parameters that `explore` and `natmal explore` share."""

    limit: int = declare_parameter(
        20_000,
        create_integer_constraint(1, 100_000),
        "map the first LIMIT words, which are the most frequent",
    )
    title: str | None = declare_parameter(
        None, _TEXT_CONSTRAINT, "the page's heading (default: MODEL's name)"
    )
    seed: int = declare_parameter(0, create_integer_constraint(0), "random seed of the layout")


class Page:
    """A self-contained HTML page, as returned by `explore`. Jupyter displays it inline.

    Parameters
    ----------
    text : str
        The HTML source.

    Attributes
    ----------
    html : str
        The HTML source.
    """

    def __init__(self, text: str) -> None:
        self.html = text

    def save(self, path: files.PathLike) -> None:
        """Write the page atomically, in UTF-8.

        Parameters
        ----------
        path : str or path-like
            The output file.

        Raises
        ------
        OutputError
            If the file cannot be written.
        """
        with files.open_output(path) as file:
            file.write(self.html.encode())

    def __repr__(self) -> str:
        return (
            f"<Page of {len(self.html.encode()) / 1e6:.1f} MB: save it, and open it in a browser>"
        )

    def _repr_html_(self) -> str:
        # The iframe isolates the page's styles and key handlers from the notebook's.
        return (
            '<iframe title="Word map" sandbox="allow-scripts" '
            f'style="width: 100%; height: 640px; border: 0" srcdoc="{html.escape(self.html)}">'
            "</iframe>"
        )


def explore(
    vectors: Vectors,
    *,
    limit: int = ExploreParameters.limit,
    title: str | None = ExploreParameters.title,
    seed: int = ExploreParameters.seed,
) -> Page:
    """Create an interactive t-SNE map with search, nearest neighbors and analogies.

    Parameters
    ----------
    vectors : Vectors
        The word vectors. The page contains the vectors and counts of the mapped words.
    limit : int, default=20000
        Map only the first `limit` words, which in a trained model are the most frequent.
        At most 100,000.
    title : str or None, default=None
        The page's heading. None uses "Word map".
    seed : int, default=0
        Random seed of the layout and the colors.

    Returns
    -------
    Page
        The HTML page. Call its `save` method, or display it in Jupyter.

    Raises
    ------
    InputError
        If `vectors` is empty, has a non-finite value, or is too large for a browser.
    SettingError
        If a parameter is invalid.

    Examples
    --------
    >>> from natmal import Vectors, explore
    >>> page = explore(Vectors(["cat", "dog"], [[1, 0], [1, 1]]), title="Pets")
    >>> "<title>Pets</title>" in page.html
    True
    """
    ExploreParameters(limit=limit, title=title, seed=seed)
    matrix = _get_normalized_matrix(vectors, limit)
    points = project_to_2d(matrix, "tsne", seed)
    data = {
        "words": vectors.words[:limit],
        "counts": None if vectors.counts is None else vectors.counts[:limit].tolist(),
        "tokenizer": vectors.tokenizer.kind,
        "caseFolds": _build_case_fold_table(),
        "points": _encode_array(_scale_to_int16_range(points), "<i2"),
        "hues": _encode_array(_assign_hues(matrix, points, seed), "u1"),
        **_quantize_matrix(matrix),
    }
    script = "\n".join(map(_read_static_file, _SCRIPT_NAMES))
    text = string.Template(_read_static_file("page.html")).substitute(
        title=html.escape(title or "Word map"),
        style=_read_static_file("page.css"),
        # Escaping "<" prevents a word from closing the script element that contains it.
        data=json.dumps(data, ensure_ascii=False, separators=(",", ":")).replace("<", "\\u003c"),
        script=script,
        digest=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    # Lone surrogates, from undecodable bytes in another tool's keys, become JSON escapes.
    return Page(text.encode(errors="backslashreplace").decode())


def _get_normalized_matrix(vectors: Vectors, limit: int) -> Matrix:
    """Validate the first `limit` vectors, and return them L2-normalized."""
    check_vectors(vectors)
    if not len(vectors):
        raise InputError("vectors has no words to map.")
    matrix = vectors.matrix[:limit]
    if matrix.size > _MAX_VALUE_COUNT:
        raise InputError(
            f"{len(matrix):,} words of {vectors.dim:,} dimensions are too large for a browser. "
            f"Set limit (--limit) to {_MAX_VALUE_COUNT // vectors.dim:,} or less."
        )
    Vectors(vectors.words[:limit], matrix, copy=False).check_finite()
    return normalize_rows(matrix)


def _quantize_matrix(matrix: Matrix) -> dict[str, str]:
    """Encode each row as `mean + scale * code`, with two base64 digits (12 bits) per value.

    8 bits are too coarse for the difference of similar words, and 16 make the page too large.
    Subtracting the mean saves the bits of the component that all rows share. A zero row has
    scale 0.
    """
    is_nonzero = matrix.any(axis=1)
    mean = (matrix.sum(axis=0, dtype=np.float64) / (is_nonzero.sum() or 1)).astype(np.float32)
    centered = matrix - mean
    scales = abs(centered).max(axis=1).clip(1e-9) / 2047
    codes = (centered / scales[:, None] + 2048.5).astype(np.uint16)
    digits = np.frombuffer(_BASE64_ALPHABET, np.uint8)[np.stack([codes >> 6, codes & 63], axis=2)]
    return {
        "mean": _encode_array(mean, "<f4"),
        "scales": _encode_array(scales * is_nonzero, "<f4"),
        "codes": digits.tobytes().decode(),
    }


def _scale_to_int16_range(points: Matrix) -> Matrix:
    centered = points - (points.min(axis=0) + points.max(axis=0)) / 2
    scaled: Matrix = centered / (abs(centered).max() or 1) * 32767
    return scaled


def _assign_hues(matrix: Matrix, points: Matrix, seed: int) -> NDArray[np.intp]:
    """Return a hue from 0 to 255 per row: its k-means cluster, ranked by angle on the map."""
    from scipy.cluster.vq import kmeans2

    cluster_count = min(_MAX_CLUSTER_COUNT, round(len(matrix) ** 0.5))
    initial_centroids = np.random.default_rng(seed).choice(matrix, cluster_count, replace=False)
    with warnings.catch_warnings(action="ignore"):  # An empty cluster only leaves a hue unused.
        cluster_ids = kmeans2(matrix, initial_centroids, minit="matrix")[1]
    centered = points - points.mean(axis=0)
    x, y = (np.bincount(cluster_ids, coordinates, cluster_count) for coordinates in centered.T)
    angle_ranks = np.arctan2(y, x).argsort().argsort()
    hues: NDArray[np.intp] = angle_ranks[cluster_ids] * 256 // cluster_count
    return hues


def _build_case_fold_table() -> dict[str, str]:
    """Map the characters whose `casefold` differs from `lower`. JavaScript has only the latter."""
    characters = map(chr, range(_CASED_CODE_POINT_LIMIT))
    return {char: char.casefold() for char in characters if char.casefold() != char.lower()}


def _encode_array(array: NDArray[Any], dtype: str) -> str:
    return base64.b64encode(array.astype(dtype).tobytes()).decode()


def _read_static_file(name: str) -> str:
    return (_STATIC_DIRECTORY / name).read_text(encoding="utf-8")
