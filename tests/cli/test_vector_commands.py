"""The commands similar, eval, info, convert and align."""

import os
import subprocess
import sys

import numpy as np
import pytest

from natmal import Vectors
from natmal.io import container
from natmal.text.tokenizer import Tokenizer

WORDS = ["서울", "한국", "도쿄", "일본", "well-known", "-", "-ing", "new_york", "c++", "\x1b[2J"]
MATRIX = np.random.default_rng(0).normal(size=(len(WORDS), 6))
MATRIX /= np.linalg.norm(MATRIX, axis=1, keepdims=True)
MATRIX[3] = MATRIX[1] - MATRIX[0] + MATRIX[2]
VECTORS = Vectors(
    WORDS, MATRIX, counts=[2] * 10, tokenizer=Tokenizer("words"), settings={"loss": [0.5]}
)


@pytest.fixture
def model_path(tmp_path):
    VECTORS.save(tmp_path / "model.safetensors")
    return tmp_path / "model.safetensors"


@pytest.mark.parametrize(
    ("arguments", "positive", "negative"),
    [
        (["한국 - 서울 + 도쿄"], ["한국", "도쿄"], ["서울"]),
        (["한국", "-", "서울", "+", "도쿄"], ["한국", "도쿄"], ["서울"]),
        (["한국 -서울  +도쿄"], ["한국", "도쿄"], ["서울"]),
        (["한국 − 서울"], ["한국"], ["서울"]),
        (["한국", "--minus", "서울", "도쿄"], ["한국", "도쿄"], ["서울"]),
        (["well-known - c++"], ["well-known"], ["c++"]),
        (["New York + -ing"], ["new_york", "-ing"], []),
        (["-"], ["-"], []),
    ],
)
def test_similar_parses_words_and_expressions(cli, model_path, arguments, positive, negative):
    expected = VECTORS.most_similar(positive, negative, 3)
    actual = cli("similar", model_path, *arguments, "-k", 3, "--json").json
    assert actual == [{"word": word, "score": pytest.approx(score)} for word, score in expected]


def test_similar_aligns_columns_and_escapes_control_characters(cli, model_path):
    output = cli("similar", model_path, "한국 - 서울 + 도쿄").out
    assert output.startswith("일본         1.0000\n")
    assert "\\x1b[2J" in output


def test_similar_each_queries_words_separately(cli, model_path):
    neighbor_lists = cli("similar", model_path, "서울", "도쿄", "--each", "--json").json
    for word, actual in zip(["서울", "도쿄"], neighbor_lists, strict=True):
        assert [item["word"] for item in actual] == list(dict(VECTORS.most_similar(word)))
    lines = cli("similar", model_path, "서울", "도쿄", "--each", "-k", 1).out.splitlines()
    assert [line.split()[0] for line in lines] == ["서울", "도쿄"]


def test_similar_applies_cosmul_and_restrict_vocab(cli, model_path):
    actual = cli("similar", model_path, "서울", "--cosmul", "--restrict-vocab", 3, "--json").json
    expected = VECTORS.most_similar_cosmul("서울", restrict_vocab=3)
    assert {item["word"]: item["score"] for item in actual} == pytest.approx(dict(expected))
    assert len(actual) == 2


@pytest.mark.parametrize(
    ("word", "message"),
    [
        ("서율", "Did you mean '서울'"),
        ("한국-서울+도쿄", "put spaces around"),
        ("한국 -", "ends in a sign"),
        ("", "at least one"),
        ("한국 - 한국", "cancel out"),
    ],
)
def test_similar_reports_invalid_query(cli, model_path, word, message):
    outcome = cli("similar", model_path, word)
    assert (outcome.status, outcome.out) == (1, "")
    assert message in outcome.err


def test_similar_accepts_hangul_under_c_locale(model_path):
    environment = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    command = [
        sys.executable,
        "-m",
        "natmal",
        "similar",
        model_path,
        "한국 - 서울 + 도쿄",
        "-k",
        "1",
    ]
    process = subprocess.run(command, env=environment, capture_output=True, check=True)
    assert process.stdout.decode().split() == ["일본", "1.0000"]


def test_eval_prints_coverage_sections_and_interval(cli, model_path, tmp_path):
    (tmp_path / "set.txt").write_text(
        ": 수도\n서울 한국 도쿄 일본\n서울 한국 파리 프랑스\n", "utf-8"
    )
    lines = cli("eval", model_path, tmp_path / "set.txt").out.splitlines()
    expected_cells = "100.0% 20.7% to 100.0% 1 of 2 50.0%"
    assert [" ".join(line.split()) for line in lines[1:]] == [
        f"set.txt {expected_cells}",
        f"수도 {expected_cells}",
    ]
    (score,) = cli("eval", model_path, tmp_path / "set.txt", "--limit", 3, "--json").json
    assert (score["kind"], score["score"], score["answered"], score["total"]) == (
        "analogy",
        None,
        0,
        2,
    )


def test_eval_uses_bundled_sets_by_default(cli, model_path):
    assert [(s["name"], s["kind"], s["total"]) for s in cli("eval", model_path, "--json").json] == [
        ("google-analogies", "analogy", 19_544),
        ("wordsim353", "similarity", 353),
        ("simlex999", "similarity", 999),
    ]


def test_info_describes_vector_file(cli, model_path):
    properties = cli("info", model_path, "--json").json
    assert [properties[name] for name in ("format", "words", "dim", "tokens_kept")] == [
        "safetensors",
        10,
        6,
        20,
    ]
    assert ["loss", "0.5"] in [line.split() for line in cli("info", model_path).out.splitlines()]


@pytest.mark.parametrize(
    ("name", "field", "value"),
    [
        ("classifier-v1-nb", "classes", ["긍정", "부정"]),
        ("autoencoder-v1-rows", "columns", ["x", "y", "xy"]),
        ("checkpoint-v1-glove", "share", 0.5),
    ],
)
def test_info_describes_other_model_kinds(cli, request, name, field, value):
    path = next(request.path.parents[1].rglob(f"{name}.safetensors"))
    properties = cli("info", path, "--json").json
    assert (properties["kind"], properties[field]) == (name.partition("-")[0], value)
    assert field in cli("info", path).out


@pytest.mark.parametrize(
    ("arguments", "format"),
    [
        (["a.bin"], "word2vec-binary"),
        (["a.vec"], "word2vec-text"),
        (["a.txt"], "word2vec-text"),
        (["a.txt", "--format", "glove"], "glove"),
        (["a.model"], "safetensors"),
    ],
)
def test_convert_selects_format(cli, model_path, tmp_path, arguments, format):
    output = tmp_path / arguments[0]
    assert cli("convert", model_path, output, *arguments[1:], "--limit", 4).status == 0
    assert cli("info", output, "--json").json["format"] == format
    assert np.array_equal(Vectors.load(output).matrix, VECTORS.matrix[:4])


def test_convert_reports_quantization_recall(cli, tmp_path):
    # The rows differ by less than the int8 quantization step.
    matrix = 1 + np.random.default_rng(0).normal(size=(200, 8)) / 3000
    Vectors(map(str, range(200)), matrix).save(tmp_path / "clustered")
    Vectors(map(str, range(200)), matrix - 1).save(tmp_path / "dispersed")
    recalls = []
    for name in ("clustered", "dispersed"):
        err = cli("convert", tmp_path / name, tmp_path / "out", "--dtype", "int8").err
        recalls.append(float(err.split("int8 keeps ")[1].split("%")[0]))
    assert recalls[0] < 20 < 95 < recalls[1]
    assert cli("info", tmp_path / "out", "--json").json["dtype"] == "int8"


def test_convert_rejects_output_that_is_an_input(cli, model_path, tmp_path):
    source = model_path.rename(tmp_path / "a_metadata.tsv")
    for arguments in [[source], [tmp_path / "a.tsv", "--format", "projector"]]:
        assert "is one of the inputs" in cli("convert", source, *arguments).err
    assert "must be one of" in cli("convert", source, tmp_path / "b", "--format", "csv").err
    assert list(tmp_path.iterdir()) == [source]


def test_align_writes_rotated_source_and_lists_moved_words(cli, model_path, tmp_path):
    Vectors([word + "!" for word in WORDS], -MATRIX[:, ::-1]).save(tmp_path / "target")
    (tmp_path / "pairs").write_text("".join(f"{w} {w}!\n" for w in [*WORDS[:8], "없음"]), "utf-8")
    arguments = [
        model_path,
        tmp_path / "target",
        "-o",
        tmp_path / "output.vec",
        "--pairs",
        tmp_path / "pairs",
    ]
    report = cli("align", *arguments, "-k", 2, "--json").json
    assert (report["pairs"], report["skipped"], len(report["moved"])) == (8, 1, 2)
    np.testing.assert_allclose(
        Vectors.load(tmp_path / "output.vec").matrix, -MATRIX[:, ::-1], atol=1e-5
    )
    assert len(cli("align", *arguments).out.splitlines()) == 8


def test_json_output_has_documented_keys(cli, model_path, tmp_path):
    assert set(cli("info", model_path, "--json").json) == {
        *("kind", "format", "words", "dim", "dtype", "tokens_kept", "tokenizer"),
        *("first_words", "settings", "checksums"),
    }
    score = cli("eval", model_path, "google-analogies", "--json").json[0]
    score_keys = {"name", "kind", "score", "answered", "total", "interval", "sections"}
    assert set(score) == set(score["sections"][0]) == score_keys
    report = cli("align", model_path, model_path, "-o", tmp_path / "aligned", "--json").json
    assert set(report) == {"pairs", "skipped", "cosine", "moved"}


def test_info_reports_whether_tensors_have_checksums(cli, request, model_path, tmp_path):
    version_1_path = next(request.path.parents[1].rglob("vectors-v1-int8.safetensors"))
    VECTORS.save(tmp_path / "model.bin")
    paths = [model_path, version_1_path, tmp_path / "model.bin"]
    statuses = [cli("info", path, "--json").json["checksums"] for path in paths]
    assert statuses == ["verified", "metadata only", None]


@pytest.mark.parametrize("kind", ["vectors", "classifier", "autoencoder", "checkpoint"])
def test_info_detects_corrupt_tensor_in_large_file(cli, tmp_path, monkeypatch, kind):
    monkeypatch.setattr("natmal.io.binary_source.MMAP_THRESHOLD_BYTES", 0)
    path = tmp_path / "model"
    container.save(path, container.Container(kind, 1, {}, {"ngram_vectors": np.ones(4, "f4")}))
    path.write_bytes(path.read_bytes()[:-1] + b"\0")
    outcome = cli("info", path)
    assert (outcome.status, outcome.out) == (1, "")
    assert "checksum of the tensor 'ngram_vectors'" in outcome.err
