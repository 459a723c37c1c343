import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from matplotlib.figure import Figure

from natmal import Classifier, Vectors
from natmal.io import container
from natmal.vectors.storage.subword_hashing import NgramHasher
from natmal.vectors.storage.subwords import Subwords

WORDS = ["man", "woman", "king", "queen"]


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    matrix = np.random.default_rng(0).normal(size=(4, 5))
    Vectors(WORDS, matrix, settings={"losses": [3, 2]}).save("v.safetensors")
    Vectors(WORDS, matrix).save("v.vec")


@pytest.fixture
def get_plot_texts(cli):
    """Return a function that runs the command and returns the texts in the SVG's comments."""

    def run_plot(*args):
        result = cli("plot", *args, "-o", "out.svg")
        assert (result.status, result.out) == (0, ""), result.err
        return set(re.findall("<!-- (.*) -->", Path("out.svg").read_text(encoding="utf-8")))

    return run_plot


def test_plot_infers_format_from_extension(cli):
    assert cli("plot", "v.vec", "-o", "out.PNG").err == "Wrote out.PNG.\n"
    assert Path("out.PNG").read_bytes().startswith(b"\x89PNG")


def test_plot_words_with_neighbors_is_reproducible(get_plot_texts):
    assert len(get_plot_texts("v.vec", "king", "-k", 2) & set(WORDS)) == 3
    first_output = Path("out.svg").read_bytes()
    get_plot_texts("v.vec", "king", "--topn", 2)
    assert Path("out.svg").read_bytes() == first_output


def test_plot_words_reads_groups_file(get_plot_texts):
    Path("groups.csv").write_text("king,royal\nqueen,royal\n")
    texts = get_plot_texts("v.vec", "--groups", "groups.csv", "--title", "At court")
    assert {"At court", "royal", "king"} <= texts
    assert "man" not in texts


@pytest.mark.parametrize("content", ["king queen\n", "word1,word2\nking,queen\n"])
def test_plot_pairs_combines_arguments_and_file(get_plot_texts, content):
    Path("pairs.txt").write_text(content)
    assert {"Word pairs", *WORDS} <= get_plot_texts("v.vec", "man", "woman", "--pairs", "pairs.txt")


@pytest.mark.parametrize("header", ["country,capital", "Country;Capital", "nom,ville"])
def test_plot_pairs_skips_header_of_known_words(get_plot_texts, header):
    words = ["country", "capital", "france", "paris", "korea", "seoul"]
    Vectors(words, np.random.default_rng(0).normal(size=(6, 5))).save("countries.vec")
    rows = "france,paris\nkorea,seoul\n"
    Path("pairs.csv").write_text(f"{header}\n{rows.replace(',', ';' if ';' in header else ',')}")
    assert get_plot_texts("countries.vec", "--pairs", "pairs.csv") & set(words) == set(words[2:])


def test_plot_words_omits_neighbors_of_zero_vector(get_plot_texts):
    Vectors(["pad", *WORDS], np.tri(5, 4, -1)).save("padded.vec")
    assert not get_plot_texts("padded.vec", "pad") & set(WORDS)


def test_plot_words_reports_out_of_vocabulary_word(cli):
    subwords = Subwords(NgramHasher(3, 4, 9), np.ones((9, 4), np.float32))
    Vectors(WORDS, np.eye(4), subwords=subwords).save("sub.safetensors")
    assert "n-grams: 'kign'." in cli("plot", "sub.safetensors", "man", "kign", "-o", "o.svg").err


def test_plot_similarity_applies_commonest(get_plot_texts):
    texts = get_plot_texts("v.vec", "--kind", "similarity", "--commonest", 2)
    assert texts & {"Cosine", *WORDS} == {"Cosine", "man", "woman"}


def test_plot_loss_compares_vectors_and_network(get_plot_texts):
    with Path("net.safetensors").open("wb") as file:
        history = {"losses": [2, 1], "validation_losses": [3, 2], "best_epoch": 2}
        container.write(file, container.Container("classifier", 1, {"history": history}))
    assert {"training", "validation"} <= get_plot_texts("net.safetensors")
    assert {"v", "net validation"} <= get_plot_texts(
        "v.safetensors", "net.safetensors", "--kind", "loss"
    )


def test_plot_confusion_reads_labeled_file(get_plot_texts, cli):
    Classifier(model="nb", no_holdout=True).fit(["good", "bad"], ["up", "down"]).save("c.model")
    Path("test.csv").write_text("text,truth,label\ngood,up,x\nbad,down,x\ngood,down,x\n")
    texts = get_plot_texts("c.model", "test.csv", "--label-column", "truth")
    assert {"up", "down", "Accuracy 66.7% on 3 rows"} <= texts
    assert "pass a labeled file" in cli("plot", "c.model", "-o", "out.svg").err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("v.vec -o out.jpg", "must end in .png or .svg"),
        ("v.vec kign -o out.png", "Did you mean 'king'"),
        ("v.vec man woman king --kind pairs -o out.png", "two per pair"),
        ("v.vec --kind pairs --method tsne -o out.png", "--method does not apply to --kind pairs"),
        ("v.vec --kind loss -o out.png", "no losses"),
        ("v.vec --kind confusion -o out.png", "Pass a labeled file"),
        ("absent.vec -o out.png", "Cannot read absent.vec"),
        ("v.vec -o absent/out.png", "Cannot write absent/out.png"),
    ],
)
def test_plot_rejects_invalid_arguments_without_output(cli, arguments, message):
    result = cli("plot", *arguments.split())
    assert result.status == 1
    assert message in result.err
    assert sorted(path.name for path in Path().iterdir()) == ["v.safetensors", "v.vec"]


def test_plot_keeps_existing_file_on_interrupt(cli, monkeypatch):
    def savefig(_, file, **__):
        file.write(b"half")
        raise KeyboardInterrupt

    monkeypatch.setattr(Figure, "savefig", savefig)
    Path("out.png").write_bytes(b"old")
    assert cli("plot", "v.safetensors", "--kind", "loss", "-o", "out.png").status == 130
    assert Path("out.png").read_bytes() == b"old"


def test_plot_without_matplotlib_names_extra():
    program = (
        "import sys; sys.modules['matplotlib'] = None; from natmal.cli.main import main; "
        "main(['plot', 'v.vec', '-o', 'out.png']); main(['plot', '--help'])"
    )
    process = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert "needs the 'plot' extra" in process.stderr
    assert "--kind" in process.stdout
