import subprocess
import sys

import numpy as np
import pytest

from natmal import Vectors

SENSE_KEYS = {
    *("name", "lemma", "pos", "definition", "examples", "synonyms", "antonyms", "similar"),
    *("hypernyms", "hyponyms", "meronyms", "holonyms"),
}


@pytest.fixture
def model_path(tmp_path):
    words = ["good", "bad", "goose", "gaggle", "sofa", "couch", "좋다", "싫다"]
    matrix = np.random.default_rng(0).normal(size=(8, 30))
    matrix[[1, 3, 7]] += 2 * matrix[[0, 2, 6]]
    Vectors(words, matrix).save(tmp_path / "model.safetensors", dtype="float16")
    return tmp_path / "model.safetensors"


@pytest.mark.usefixtures("wordnet")
def test_thesaurus_json_has_one_object_per_sense(cli):
    senses = cli("thesaurus", "geese", "--json").json
    assert [sense["lemma"] for sense in senses] == ["goose"] * 3
    assert senses[0].keys() == SENSE_KEYS
    assert len(senses[0]["hyponyms"]) == 22


@pytest.mark.usefixtures("wordnet")
def test_thesaurus_truncates_long_lists(cli):
    output = cli("thesaurus", "goose.n.01", "-k", 2).out
    assert output.startswith("goose (noun, goose.n.01): web-footed")
    assert "  narrower  barnacle goose, barnacle and 20 more\n" in output


@pytest.mark.usefixtures("wordnet")
def test_thesaurus_prints_related_words_next_to_neighbors(cli, model_path):
    output = cli("thesaurus", "good", "--vectors", model_path).out
    first_row = output.split("Nearest to good")[1].split("\n")[1]
    cosine = f"{Vectors.load(model_path).similarity('good', 'bad'):.4f}"
    assert first_row.split() == ["bad", cosine, "antonym"] * 2


@pytest.mark.usefixtures("wordnet")
def test_thesaurus_json_labels_neighbors_per_sense(cli, model_path):
    senses = cli("thesaurus", "geese", "--vectors", model_path, "--json").json
    neighbors = [sense["neighbours"][0] for sense in senses[:2]]
    assert senses[0].keys() == SENSE_KEYS | {"neighbours"}
    assert neighbors[0].keys() == {"word", "score", "relation"}
    assert [(neighbor["word"], neighbor["relation"]) for neighbor in neighbors] == [
        ("gaggle", "whole"),
        ("gaggle", None),
    ]


@pytest.mark.usefixtures("wordnet")
def test_thesaurus_prints_senses_of_out_of_vocabulary_word(cli, model_path):
    result = cli("thesaurus", "dog", "--vectors", model_path, "--json")
    assert result.json[0]["neighbours"] == []
    assert "no vector for 'dog'" in result.err


@pytest.mark.parametrize(
    ("word", "expected_lemma"),
    [("Café", "cafe"), ("ice-cream", "ice cream"), ("well known", "well-known")],
)
@pytest.mark.usefixtures("wordnet")
def test_thesaurus_accepts_alternative_spellings(cli, word, expected_lemma):
    assert cli("thesaurus", word, "--json").json[0]["lemma"] == expected_lemma


@pytest.mark.usefixtures("wordnet")
def test_thesaurus_looks_up_lowercase_form_and_skips_zero_vector(cli, tmp_path):
    Vectors(["good", "geese", "Duck"], np.tri(3, 2, -1)).save(path := tmp_path / "cased.vec")
    neighbors = cli("thesaurus", "Geese", "--vectors", path, "--json").json[0]["neighbours"]
    assert neighbors[0]["word"] == "Duck"
    assert "no vector for 'good'" in cli("thesaurus", "good", "--vectors", path).err


@pytest.mark.usefixtures("wordnet")
def test_thesaurus_compares_two_words(cli, model_path):
    assert cli("thesaurus", "dog", "--compare", "cat").out == "Path similarity  0.2000\n"
    scores = cli("thesaurus", "sofas", "--compare", "couch", "--vectors", model_path, "--json").json
    assert scores == {
        "path_similarity": 1,
        "cosine": pytest.approx(Vectors.load(model_path).similarity("sofa", "couch")),
    }


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["좋다"], "not in WordNet"),
        (["sofa", "--pos", "verb"], "no verb"),
        (["a", "-k", 0], "topn"),
    ],
)
@pytest.mark.usefixtures("wordnet")
def test_thesaurus_rejects_invalid_arguments(cli, arguments, message):
    result = cli("thesaurus", *arguments)
    assert (result.status, result.out) == (1, "")
    assert message in result.err


@pytest.mark.usefixtures("wordnet")
def test_thesaurus_imports_no_heavy_library():
    code = (
        "import sys; from natmal.cli.main import main; assert main(['thesaurus', 'dog']) == 0\n"
        "assert not {'nltk', 'numpy', 'scipy', 'sklearn'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", code], check=True, capture_output=True)


@pytest.mark.usefixtures("wordnet")
def test_refine_json_describes_saved_vectors(cli, model_path, tmp_path):
    pairs_path, output_path = tmp_path / "antonyms.csv", tmp_path / "out.safetensors"
    pairs_path.write_text("단어,반의어\n좋다,싫다\n크다,작다\n", "cp949")
    flags = ["--wordnet", "--antonyms", pairs_path, "--json"]
    result = cli("refine", model_path, "-o", output_path, *flags)
    report, refined = result.json["antonyms"], Vectors.load(output_path)
    assert result.json.keys() == {"synonyms", "antonyms", "moved"}
    assert report.keys() == {"pairs", "skipped", "before", "after"}
    assert (report["pairs"], report["skipped"], result.json["synonyms"]["pairs"]) == (2, 1, 1)
    mean_cosine = (refined.similarity("good", "bad") + refined.similarity("좋다", "싫다")) / 2
    assert report["after"] == pytest.approx(mean_cosine, abs=1e-3)
    assert report["after"] < report["before"] - 0.4
    assert "lacks '크다', '작다'" in result.err
    assert cli("info", output_path, "--json").json["dtype"] == "float16"


@pytest.fixture
def synonyms_path(tmp_path):
    (path := tmp_path / "pairs.txt").write_text("sofa couch\n")
    return path


def test_refine_prints_table(cli, model_path, synonyms_path, tmp_path):
    output = cli("refine", model_path, "-o", tmp_path / "out.vec", "--synonyms", synonyms_path).out
    assert output.split("\n")[1].split()[:3] == ["Synonyms", "1", "0"]


def test_refine_rejects_output_that_is_an_input(cli, model_path, synonyms_path):
    for output_path in (model_path, synonyms_path):
        result = cli("refine", model_path, "-o", output_path, "--synonyms", synonyms_path)
        assert "one of the inputs" in result.err
