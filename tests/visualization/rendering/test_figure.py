import subprocess
import sys
from itertools import combinations

import matplotlib
import numpy as np
import pytest
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure

from natmal import plot_loss, plot_similarity, plot_words
from natmal.visualization.config import MAX_GROUP_COUNT
from natmal.visualization.rendering.figure import COLORS, get_series_style

# Simulation matrices from Machado, Oliveira and Fernandes (2009), for linear RGB.
COLOR_BLINDNESS_MATRICES = {
    "protanopia": [[0.152, 1.053, -0.205], [0.115, 0.786, 0.099], [-0.004, -0.048, 1.052]],
    "deuteranopia": [[0.367, 0.861, -0.228], [0.280, 0.673, 0.047], [-0.012, 0.043, 0.969]],
}


def test_plots_leave_pyplot_and_rcparams_untouched():
    program = """
import sys, matplotlib, natmal
before = list(dict.items(matplotlib.rcParams))
vectors = natmal.Vectors(["a", "b"], [[1, 0], [0, 1]])
for figure in natmal.plot_words(vectors), natmal.plot_similarity(vectors), natmal.plot_loss([2, 1]):
    figure._repr_png_()
assert list(dict.items(matplotlib.rcParams)) == before
assert not {"matplotlib.pyplot", "numba", "sklearn"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_figure_has_png_repr_for_jupyter():
    figure = plot_loss([2, 1])
    assert isinstance(figure, Figure)
    assert figure._repr_png_()[0].startswith(b"\x89PNG")


def test_plots_follow_user_rcparams(create_vectors):
    with matplotlib.rc_context({"text.color": "white", "font.family": "serif"}):
        label = plot_words(create_vectors(["a", "b"])).axes[0].texts[-1]
    assert (label.get_color(), label.get_fontfamily()) == ("white", ["serif"])


def test_labels_disable_usetex(create_vectors):
    with matplotlib.rc_context({"text.usetex": True}):
        axes = plot_similarity(create_vectors(["a_b", "50%"])).axes[0]
        assert not any(text.get_usetex() for text in axes.get_yticklabels())


@pytest.mark.parametrize("deficiency", COLOR_BLINDNESS_MATRICES)
def test_colors_are_distinct_under_color_blindness(deficiency):
    linear = np.array([to_rgb(color) for color in COLORS]) ** 2.2
    perceived = np.clip(linear @ np.transpose(COLOR_BLINDNESS_MATRICES[deficiency]), 0, 1) ** (
        1 / 2.2
    )
    assert (
        min(np.linalg.norm(first - second) for first, second in combinations(perceived, 2)) > 0.12
    )


def test_get_series_style_is_unique_per_group():
    assert (
        len({str(get_series_style(group)) for group in range(MAX_GROUP_COUNT)}) == MAX_GROUP_COUNT
    )
