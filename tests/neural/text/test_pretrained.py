import json
import logging
import shutil
import sys

import numpy as np
import pytest
import torch
import transformers
from huggingface_hub import constants

from natmal import Classifier, NatmalError
from natmal.errors import MissingExtraError
from natmal.io import container
from natmal.neural.text.encoder_loader import SUPPORTED_MODEL_TYPES, load_encoder
from natmal.neural.text.pretrained import PretrainedClassifier, PretrainedNetwork
from natmal.parameters import RuntimeParameters
from natmal.text.text_batch import TextBatch

SUBWORDS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "warm", "dull", "##ish", "a", "film"]
SUBWORDS += ["cozy", "bland"]
TEXTS = ["a warm film", "warm", "a dull film", "dull"]
LABELS = ["pos", "pos", "neg", "neg"]
EDGE_CASE_TEXTS = ["", "warm", "a film " * 40, "\udc80 한글", "a dullish film"]
MAIN_COMMIT, TAGGED_COMMIT = "a" * 40, "b" * 40


def write_encoder(directory, model_type="bert", seed=0, max_shard_size="1GB"):
    """Save a tiny random encoder with a pretraining head, in which two words have synonyms."""
    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    sizes |= {"intermediate_size": 16, "max_position_embeddings": 32, "vocab_size": len(SUBWORDS)}
    ids = {"pad_token_id": 0, "bos_token_id": 2, "eos_token_id": 3}
    config = transformers.AutoConfig.for_model(model_type, initializer_range=0.3, **sizes, **ids)
    torch.manual_seed(seed)
    model = transformers.AutoModelForMaskedLM.from_config(config)
    embedding = model.get_input_embeddings().weight.data
    embedding[[10, 11]] = embedding[[5, 6]]
    model.save_pretrained(directory, max_shard_size=max_shard_size)
    vocabulary = {subword: index for index, subword in enumerate(SUBWORDS)}
    transformers.BertTokenizer(vocabulary).save_pretrained(directory)
    return directory


def fine_tune(base, epochs=1, **parameters):
    classifier = Classifier(model="pretrained", base=base, epochs=epochs, threads=1, **parameters)
    return classifier.fit(TEXTS, LABELS)


def update_json(path, **fields):
    path.write_text(json.dumps(json.loads(path.read_text()) | fields))


@pytest.fixture
def cached_repository(tmp_path, monkeypatch):
    """An offline hub cache of owner/encoder, whose main branch and v1 tag differ."""
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    repository = tmp_path / "models--owner--encoder"
    (repository / "refs").mkdir(parents=True)
    for revision, commit in [("main", MAIN_COMMIT), ("v1", TAGGED_COMMIT)]:
        (repository / "refs" / revision).write_text(commit)
    write_encoder(repository / "snapshots" / MAIN_COMMIT)
    write_encoder(repository / "snapshots" / TAGGED_COMMIT, seed=1, max_shard_size="4KB")
    return repository


@pytest.mark.parametrize("model_type", SUPPORTED_MODEL_TYPES)
def test_saved_model_ignores_padding_and_loads_without_base(model_type, tmp_path):
    classifier = fine_tune(write_encoder(tmp_path / "base", model_type))
    classifier.save(tmp_path / "model")
    shutil.rmtree(tmp_path / "base")
    unbatched = np.vstack([classifier.logits([text]) for text in EDGE_CASE_TEXTS])
    loaded = Classifier.load(tmp_path / "model")
    np.testing.assert_allclose(loaded.logits(EDGE_CASE_TEXTS), unbatched, atol=1e-5)
    assert bytes(tmp_path) not in (tmp_path / "model").read_bytes()


@pytest.mark.parametrize("model_type", SUPPORTED_MODEL_TYPES)
def test_logits_match_transformers(model_type, tmp_path):
    base = load_encoder(write_encoder(tmp_path, model_type))
    network = PretrainedNetwork(base.encoder, 2).eval()
    model = PretrainedClassifier(network, base.config, base.tokenizer, 30, base.name)
    ids = torch.tensor([[2, 8, 6, 7, 9, 3]])
    states = transformers.AutoModel.from_pretrained(tmp_path)(input_ids=ids)[0]
    expected = network.output(states.mean(dim=1)).detach()
    runtime = RuntimeParameters(threads=1, device="cpu")
    actual = model.compute_logits(TextBatch(["a dullish film"]), runtime)
    np.testing.assert_allclose(actual, expected, atol=1e-5)


def test_fine_tuning_transfers_to_unseen_words_and_explains_whole_words(tmp_path):
    classifier = fine_tune(write_encoder(tmp_path), epochs=30, lr=0.003)
    assert classifier.predict(["a bland film", "a cozy film"]).tolist() == ["neg", "pos"]
    reasons = classifier.explain(["a Blandish", "a Cozyish"])
    features = {reason.feature for row in reasons for reason in row} - {"a"}
    assert features
    assert features <= {"Blandish", "Cozyish"}


def test_fine_tuning_is_deterministic(tmp_path):
    first, repeated = (fine_tune(write_encoder(tmp_path), epochs=2) for _ in range(2))
    assert first.logits(EDGE_CASE_TEXTS).tolist() == repeated.logits(EDGE_CASE_TEXTS).tolist()


def test_texts_are_truncated_to_positions_of_base(tmp_path, caplog):
    classifier = fine_tune(write_encoder(tmp_path))
    with caplog.at_level(logging.INFO, "natmal"):
        classifier.test(EDGE_CASE_TEXTS, ["pos"] * 5)
    assert "Truncated 1 long text" in caplog.text


def test_to_vectors_is_rejected(tmp_path):
    with pytest.raises(NatmalError, match="learns no word vectors"):
        fine_tune(write_encoder(tmp_path)).to_vectors()


def test_fit_names_missing_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "transformers", None)
    assert Classifier(model="gru", epochs=1).fit(TEXTS, LABELS).losses_
    with pytest.raises(MissingExtraError, match=r"--model pretrained needs .*\[pretrained\]"):
        fine_tune("owner/encoder")


def test_sharded_base_equals_single_file_base(tmp_path):
    sharded = write_encoder(tmp_path / "sharded", max_shard_size="4KB")
    assert len(list(sharded.glob("*.safetensors"))) > 1
    expected = fine_tune(write_encoder(tmp_path / "single")).logits(TEXTS)
    assert fine_tune(sharded).logits(TEXTS).tolist() == expected.tolist()


@pytest.mark.parametrize(
    ("base", "commit"),
    [
        ("owner/encoder", MAIN_COMMIT),
        ("owner/encoder@v1", TAGGED_COMMIT),
        (f"hf:owner/encoder@{TAGGED_COMMIT}", TAGGED_COMMIT),
    ],
)
def test_hub_base_resolves_revision_and_records_commit(cached_repository, tmp_path, base, commit):
    fine_tune(base).save(tmp_path / "model")
    loaded = Classifier.load(tmp_path / "model").set_params(threads=1)
    assert loaded.base == f"owner/encoder@{commit}"
    expected = fine_tune(cached_repository / "snapshots" / commit).logits(TEXTS)
    assert loaded.logits(TEXTS).tolist() == expected.tolist()


@pytest.mark.parametrize(
    ("commit", "pattern"),
    [
        (MAIN_COMMIT, "config.json"),
        (MAIN_COMMIT, "model.safetensors"),
        (MAIN_COMMIT, "tokenizer.json"),
        (MAIN_COMMIT, "tokenizer_config.json"),
        (TAGGED_COMMIT, "model-00002-*"),
    ],
)
def test_incomplete_cache_error_names_missing_file(cached_repository, commit, pattern):
    (path := next((cached_repository / "snapshots" / commit).glob(pattern))).unlink()
    with pytest.raises(NatmalError, match=f": {path.name} is not in the Hugging Face cache"):
        fine_tune(f"owner/encoder@{commit}")


def test_custom_code_of_base_is_not_run(tmp_path):
    base = write_encoder(tmp_path / "base")
    (base / "custom.py").write_text(f"open({str(tmp_path / 'executed')!r}, 'w')")
    auto_map = {"AutoConfig": "custom.Config", "AutoModel": "custom.Model"}
    update_json(base / "config.json", auto_map=auto_map)
    update_json(base / "tokenizer_config.json", auto_map={"AutoTokenizer": ["custom.Custom"] * 2})
    fine_tune(base)
    assert not (tmp_path / "executed").exists()


@pytest.mark.parametrize("field", ["num_hidden_layers", "vocab_size"])
def test_load_rejects_encoder_sizes_that_exceed_weights(tmp_path, field):
    fine_tune(write_encoder(tmp_path)).save(path := tmp_path / "model")
    contents = container.load(path, "classifier", 2, "classify train")
    contents.metadata["encoder"] |= {field: 10**9, "num_labels": 10**9}
    container.save(tmp_path / "modified", contents)
    with pytest.raises(NatmalError, match="is corrupt"):
        Classifier.load(tmp_path / "modified")


def use_python_tokenizer(base):
    (base / "tokenizer.json").unlink()
    (base / "vocab.txt").write_text("\n".join(SUBWORDS))
    (base / "tokenizer_config.json").write_text('{"tokenizer_class": "BertJapaneseTokenizer"}')


def use_shard(shard_name):
    def write_index(base):
        (base / "model.safetensors").unlink()
        index = json.dumps({"weight_map": {"weight": shard_name}})
        (base / "model.safetensors.index.json").write_text(index)

    return write_index


@pytest.mark.parametrize(
    ("corrupt", "message"),
    [
        (lambda base: (base / "model.safetensors").rename(base / "pytorch_model.bin"), "pickled"),
        (lambda base: (base / "model.safetensors").write_bytes(b"short"), "header"),
        (lambda base: (base / "config.json").unlink(), "no config.json"),
        (lambda base: [path.unlink() for path in base.glob("tokenizer*")], "tokenizer is missing"),
        (lambda base: update_json(base / "config.json", model_type="gpt2"), "model_type is 'gpt2'"),
        (lambda base: update_json(base / "config.json", num_hidden_layers=2), "weights lack"),
        (use_python_tokenizer, "is Python code"),
        (use_shard("absent.safetensors"), "no absent.safetensors"),
        (use_shard("../shard.safetensors"), "not a plain file name"),
        (shutil.rmtree, "no such directory"),
    ],
)
def test_fit_rejects_unusable_base(tmp_path, corrupt, message):
    corrupt(base := write_encoder(tmp_path / "base"))
    with pytest.raises(NatmalError, match=f"--base.*{message}"):
        fine_tune(base)
