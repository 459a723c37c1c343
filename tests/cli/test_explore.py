import numpy as np
import pytest

from natmal import Vectors, explore


@pytest.fixture
def model_path(tmp_path):
    path = tmp_path / "wiki.vec"
    Vectors(map(str, range(30)), np.random.default_rng(0).normal(size=(30, 5))).save(path)
    return path


@pytest.mark.parametrize("parameters", [{}, {"limit": 12, "seed": 3, "title": "낱말"}])
def test_explore_command_matches_python_api(cli, model_path, tmp_path, parameters):
    flags = [f"--{name}={value}" for name, value in parameters.items()]
    result = cli("explore", model_path, "-o", tmp_path / "map.html", *flags)
    assert f"{parameters.get('limit', 30)} words" in result.err
    page = explore(Vectors.load(model_path), **{"title": "wiki", **parameters})
    assert (tmp_path / "map.html").read_text(encoding="utf-8") == page.html


@pytest.mark.parametrize(
    ("output", "flags", "message"),
    [
        ("wiki.vec", [], "one of the inputs"),
        ("map.png", [], "should end in .html"),
        ("missing/map.html", [], "Cannot write"),
        ("map.html", ["--limit", 100_001], "from 1 to 100,000"),
    ],
)
def test_explore_command_rejects_invalid_arguments_without_output(
    cli, model_path, tmp_path, output, flags, message
):
    result = cli("explore", model_path, "-o", tmp_path / output, *flags)
    assert result.status == 1
    assert message in result.err
    assert list(tmp_path.iterdir()) == [model_path]
