from io import BytesIO
from itertools import combinations

import numpy as np
import pytest
from matplotlib.text import Text

from natmal import Vectors


@pytest.fixture
def create_vectors():
    def create_random_vectors(words, dim=12):
        return Vectors(words, np.random.default_rng(0).normal(size=(len(words), dim)))

    return create_random_vectors


@pytest.fixture
def render_texts(monkeypatch):
    """Return a function that saves a figure and returns each drawn text with its bounding box."""

    def save_figure(figure, format="png", **options):
        drawn_texts, draw_text, draw_background = {}, Text.draw, figure.patch.draw

        def record_text(text, renderer):
            draw_text(text, renderer)
            if text.get_visible() and text.get_text().strip():
                drawn_texts[text] = text.get_text(), Text.get_window_extent(text, renderer).frozen()

        # savefig may draw several times, and only the last pass is written.
        def reset_texts(renderer):
            drawn_texts.clear()
            draw_background(renderer)

        with monkeypatch.context() as patch:
            patch.setattr(Text, "draw", record_text)
            patch.setattr(figure.patch, "draw", reset_texts)
            figure.savefig(BytesIO(), format=format, **options)
        return list(drawn_texts.values())

    return save_figure


@pytest.fixture
def find_overlaps():
    def find_overlapping_texts(texts):
        return [
            (text, other_text)
            for (text, box), (other_text, other_box) in combinations(texts, 2)
            if box.fully_overlaps(other_box)
        ]

    return find_overlapping_texts
