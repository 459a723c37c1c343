import itertools
import unicodedata
from io import BytesIO
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest
from matplotlib import font_manager

import natmal
from natmal import NatmalError, NatmalWarning, plot_words
from natmal.classification.metrics import Report

# Matplotlib warns about each missing glyph.
pytestmark = pytest.mark.filterwarnings("error:Glyph")


@pytest.fixture(params=["words", "pairs", "similarity", "loss", "confusion"])
def create_plot(request, create_vectors):
    """Return a function that creates each kind of plot, with `names` wherever text is accepted."""

    def create_plot_with_names(names):
        vectors = create_vectors(names)
        arguments = {
            "words": [vectors],
            "pairs": [vectors, itertools.pairwise(names)],
            "similarity": [vectors],
            "loss": [{name: [2, 1] for name in names}],
            "confusion": [Report(names, np.eye(len(names), dtype=int))],
        }[request.param]
        options = {"groups": names} if request.param == "words" else {}
        return getattr(natmal, f"plot_{request.param}")(*arguments, title=names[0], **options)

    return create_plot_with_names


@pytest.fixture
def stale_font_list(monkeypatch):
    """Simulate a Matplotlib font cache that was built before any system font was installed."""
    manager = font_manager.fontManager
    data_path = matplotlib.get_data_path()
    bundled_fonts = [entry for entry in manager.ttflist if entry.fname.startswith(data_path)]
    monkeypatch.setattr(manager, "ttflist", bundled_fonts)
    manager.addfont(bundled_fonts[0].fname)  # Clears the cache of findfont.


@pytest.mark.usefixtures("hangul_font")
def test_plots_render_hangul(create_plot, render_texts):
    figure = create_plot(["서울", "ㅋㅋ", unicodedata.normalize("NFD", "한국")])
    assert {"서울", "ㅋㅋ", "한국"} <= {text for text, _ in render_texts(figure)}


@pytest.mark.usefixtures("hangul_font")
def test_font_resolver_finds_font_missing_from_matplotlib_cache(
    stale_font_list, create_vectors, render_texts
):
    assert "서울" in dict(render_texts(plot_words(create_vectors(["서울", "b"]))))


def test_missing_hangul_font_error_names_package(
    stale_font_list, monkeypatch, create_vectors, tmp_path
):
    (corrupt_path := tmp_path / "broken.ttf").write_bytes(b"not a font")
    monkeypatch.setattr(font_manager, "findSystemFonts", lambda: [str(corrupt_path)])
    with pytest.raises(NatmalError, match=r"Hangul 서울.*apt install fonts-nanum"):
        plot_words(create_vectors(["서울", "b"]))


def test_characters_without_font_are_escaped(
    stale_font_list, monkeypatch, create_vectors, render_texts
):
    monkeypatch.setattr(font_manager, "findSystemFonts", list)
    with pytest.warns(NatmalWarning, match="No installed font has 猫"):
        figure = plot_words(create_vectors(["猫", "b"]))
    assert r"\u732b" in dict(render_texts(figure))


def test_plots_escape_markup_in_svg(create_plot):
    expected = [r"$\oops$", "$5-$6", r"\$", "_under", "</svg>&--", "a\\x00\\x1b\\n\\udcff"]
    figure = create_plot([*expected[:-1], "a\0\x1b\n\udcff"])
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        figure.savefig(svg := BytesIO(), format="svg")
    texts = [
        element.text for element in ElementTree.fromstring(svg.getvalue()).findall(".//{*}text")
    ]
    assert set(expected) <= set(texts)
    if legend := figure.axes[0].get_legend():
        assert [text.get_text() for text in legend.get_texts()] == expected
