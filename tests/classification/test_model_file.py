import json
from pathlib import Path

import numpy as np
import pytest
from safetensors import safe_open
from safetensors.numpy import load_file

from natmal import Classifier, NatmalError, Vectors
from natmal.io import container

FIXTURES = Path(__file__).parent / "fixtures"
TEXTS = ["A WARM film!", "the dull one", "정말 좋다", ""]
NEURAL_FIXTURES = ["v1-gru", "v1-transformer", "v1-pretrained"]
ROUND_TRIP_FIXTURES = ["v1-linear", "v2-linear-shared", *NEURAL_FIXTURES]
COMMON_FIELDS = {"classes", "class_rows", "settings", "columns", "tokenizer"}
SEQUENCE_SETTINGS = "epochs patience batch_size dim char_ngrams hidden layers dropout lr max_length"


def get_fixture_path(name):
    return FIXTURES / f"classifier-{name}.safetensors"


def read_container(path):
    return container.load(path, "classifier", 2, "classify train")


def load_modified_fixture(directory, name, modify):
    modify(contents := read_container(get_fixture_path(name)))
    container.save(directory / "modified", contents)
    return Classifier.load(directory / "modified")


@pytest.mark.parametrize("name", ["v1-linear", "v1-linear-3", "v1-nb", "v2-linear-shared"])
def test_load_keeps_predictions_of_sparse_fixtures(name):
    expected = json.loads((FIXTURES / "expected-sparse-outputs.json").read_text())[name[3:]]
    loaded = Classifier.load(get_fixture_path(name))
    assert loaded.predict(TEXTS).tolist() == expected["labels"]
    np.testing.assert_allclose(loaded.predict_proba(TEXTS), expected["probabilities"], atol=1e-5)


@pytest.mark.parametrize("name", NEURAL_FIXTURES)
def test_load_keeps_predictions_of_neural_fixtures(name):
    expected = json.loads((FIXTURES / "expected-neural-outputs.json").read_text())
    probabilities = Classifier.load(get_fixture_path(name)).predict_proba(expected["texts"])
    np.testing.assert_allclose(probabilities, expected[name[3:]], atol=1e-4)


def test_specification_suffices_to_compute_logits():
    with safe_open(path := get_fixture_path("v1-linear"), "np") as file:
        metadata = json.loads(file.metadata()["metadata"])
    tensors, words = load_file(path), ["a", "warm", "and", "funny", "film"]
    block_symbols = {"words": words, "opening": words[:4], "framed": list(f"⟨ {' '.join(words)} ⟩")}
    values = []
    for block in metadata["blocks"]:
        kind, max_length = block["kind"], block["longest"]
        nodes = [(symbol,) for symbol in json.loads(tensors[f"{kind}.symbols.json"].tobytes())]
        for key in tensors[f"{kind}.ngrams"].tolist():
            nodes.append(nodes[key >> 32] + nodes[key & 0xFFFFFFFF])
        symbols = block_symbols[kind]
        ngrams = {
            tuple(symbols[start : start + length])
            for start in range(len(symbols))
            for length in range(1, max_length + 1)
        }
        is_present = np.array([node in ngrams for node in nodes])
        values.append(is_present / np.sqrt(is_present.sum()))
    logits = np.append(0, np.concatenate(values) @ tensors["weights"]) + tensors["bias"]
    np.testing.assert_allclose(Classifier.load(path).logits([" ".join(words)])[0], logits, 1e-5)


@pytest.mark.parametrize("name", ROUND_TRIP_FIXTURES)
def test_save_preserves_contents_of_loaded_model(tmp_path, name):
    Classifier.load(get_fixture_path(name)).save(tmp_path / "saved")
    actual, expected = read_container(tmp_path / "saved"), read_container(get_fixture_path(name))
    assert actual.metadata.pop("columns").items() >= expected.metadata.pop("columns").items()
    assert (actual.version, actual.metadata) == (expected.version, expected.metadata)
    assert (actual.strings, list(actual.tensors)) == (expected.strings, list(expected.tensors))
    for key, tensor in expected.tensors.items():
        np.testing.assert_array_equal(actual.tensors[key], tensor, strict=True)


@pytest.mark.parametrize(
    ("model", "fields", "settings", "fixture_name"),
    [
        ("linear", {"values", "blocks"}, "word_ngrams char_ngrams cost", "v2-linear-shared"),
        ("nb", {"values", "blocks"}, "word_ngrams char_ngrams smoothing", "v1-nb"),
        ("gru", {"history"}, f"{SEQUENCE_SETTINGS} directions pooling", "v1-gru"),
        ("transformer", {"history"}, SEQUENCE_SETTINGS, "v1-transformer"),
    ],
)
def test_save_writes_exact_key_set(tmp_path, model, fields, settings, fixture_name):
    parameters = read_container(get_fixture_path(fixture_name)).metadata["settings"]
    Classifier(**parameters).fit(TEXTS, [0, 1, 2, 2]).save(tmp_path / "model")
    metadata = read_container(tmp_path / "model").metadata
    assert set(metadata) == COMMON_FIELDS | fields
    assert set(metadata["settings"]) == {"model", "min_df", "seed", *settings.split()}
    assert set(load_file(tmp_path / "model")) == set(load_file(get_fixture_path(fixture_name)))
    assert metadata["settings"]["model"] == model


@pytest.mark.parametrize("name", ROUND_TRIP_FIXTURES)
def test_load_ignores_unknown_fields_and_tensors(tmp_path, name):
    def add_unknown_keys(contents):
        metadata = contents.metadata
        objects = [metadata, metadata["settings"], metadata.get("history", {})]
        for fields in (*objects, *metadata.get("blocks", [])):
            fields["future_field"] = 1
        contents.tensors["network.future_tensor"] = np.zeros(2)

    expected = Classifier.load(get_fixture_path(name)).logits(TEXTS)
    loaded = load_modified_fixture(tmp_path, name, add_unknown_keys)
    assert loaded.logits(TEXTS).tolist() == expected.tolist()


def test_weight_rows_equal_expanded_weights(tmp_path):
    def expand_weights(contents):
        weight_rows, weights = contents.tensors.pop("weight_rows"), contents.tensors["weights"]
        assert len(weights) < len(weight_rows)
        contents.tensors["weights"] = weights[weight_rows]

    shared = Classifier.load(get_fixture_path("v2-linear-shared"))
    expanded = load_modified_fixture(tmp_path, "v2-linear-shared", expand_weights)
    assert shared.logits(TEXTS).tolist() == expanded.logits(TEXTS).tolist()
    assert shared.explain(TEXTS) == expanded.explain(TEXTS)


def replace_tensor(key, transform):
    return lambda contents: contents.tensors.update({key: transform(contents.tensors[key])})


def replace_fields(key, **fields):
    return lambda contents: contents.metadata[key].update(fields)


def add_negative_weight_rows(contents):
    contents.tensors["weight_rows"] = np.full(len(contents.tensors["weights"]), -1, np.int32)


@pytest.mark.parametrize(
    ("name", "corrupt", "message"),
    [
        ("v1-linear", replace_tensor("weights", lambda weights: weights[1:]), "do not match"),
        ("v1-linear", add_negative_weight_rows, "weight_rows"),
        ("v1-linear", replace_tensor("bias", lambda bias: bias * np.nan), "NaN"),
        ("v1-linear", replace_tensor("words.ngrams", np.invert), "trie .* is invalid"),
        ("v1-linear", lambda contents: contents.metadata.pop("classes"), "'classes'"),
        ("v1-gru", replace_fields("settings", hidden=2048), r"shape .* expected \(6144"),
        ("v1-gru", replace_fields("settings", layers=10**9), "from 1 to 12"),
        ("v1-gru", replace_tensor("buckets", np.flip), "not strictly increasing"),
        ("v1-gru", replace_tensor("network.gain", lambda _: np.array(np.nan)), "NaN"),
        ("v1-gru", lambda contents: contents.tensors.pop("network.gain"), "network.gain"),
        ("v1-pretrained", lambda contents: contents.strings.update(tokenizer=["{}"]), "tokenizer"),
        ("v1-pretrained", replace_fields("encoder", model_type="x"), "model_type is 'x'"),
    ],
)
def test_load_rejects_corrupt_file(tmp_path, name, corrupt, message):
    with pytest.raises(NatmalError, match=f"is corrupt.*{message}"):
        load_modified_fixture(tmp_path, name, corrupt)


@pytest.mark.parametrize(
    "modify",
    [replace_fields("settings", model="future"), lambda contents: setattr(contents, "version", 99)],
)
def test_load_rejects_file_of_later_release(tmp_path, modify):
    with pytest.raises(NatmalError, match="Upgrade natmal"):
        load_modified_fixture(tmp_path, "v1-linear", modify)


def test_load_rejects_other_file_kinds(tmp_path):
    Vectors(["a"], np.ones((1, 2))).save(tmp_path / "vectors.safetensors")
    with pytest.raises(NatmalError, match="'vectors', not 'classifier'"):
        Classifier.load(tmp_path / "vectors.safetensors")
    with pytest.raises(NatmalError, match="not a natmal classifier"):
        Classifier.load(__file__)


@pytest.mark.parametrize("parameters", [{}, {"char_ngrams": 2}, {"char_ngrams": 1, "min_df": 2}])
def test_save_preserves_words_that_json_escapes(tmp_path, parameters):
    texts = ['"a" \\u0022 \\', 'a\0b \x1b ","', "한글 😀 ÿ"]
    trained = Classifier(model="nb", tokenizer="space", **parameters).fit(texts, [0, 1, 2])
    trained.save(tmp_path / "model")
    loaded = Classifier.load(tmp_path / "model")
    assert loaded.logits(texts).tolist() == trained.logits(texts).tolist()
