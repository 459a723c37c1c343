import pytest


@pytest.fixture(autouse=True)
def empty_working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def corpus(tmp_path):
    path = tmp_path / "items.txt"
    path.write_text("".join(f"i{k % 30} i{(k + 1) % 30} i{(k + 2) % 30}\n" for k in range(300)))
    return path


def test_default_corpus_gives_neighbors_analogies_and_map(cli, tmp_path):
    outcome = cli("demo", "--threads", 1)
    assert "rows - row + column = columns" in outcome.out
    assert "matrices" in next(line for line in outcome.out.splitlines() if "matrix:" in line)
    assert '"matrices"' in (tmp_path / "natmal-demo.html").read_text(encoding="utf-8")
    assert "natmal-demo.html" in outcome.err.splitlines()[-1]


def test_custom_corpus_gives_neighbors_and_analogies(cli, corpus):
    neighbors, analogies = cli("demo", corpus).out.split("Analogies")
    assert neighbors.count(": i") == 4
    assert analogies.count(" = i") == 3


def test_output_flag_selects_map_path(cli, corpus, tmp_path):
    assert cli("demo", corpus, "-o", "custom.html").status == 0
    assert [path.name for path in tmp_path.glob("*.html")] == ["custom.html"]
    assert "one of the inputs" in cli("demo", corpus, "-o", corpus).err


def test_unwritable_map_does_not_fail_demo(cli, corpus, tmp_path):
    (tmp_path / "natmal-demo.html").mkdir()
    outcome = cli("demo", corpus)
    assert outcome.status == 0
    assert "No map was written" in outcome.err
