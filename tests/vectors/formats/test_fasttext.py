import gzip
import struct
from pathlib import Path

import numpy as np
import pytest
from gensim.models.fasttext import load_facebook_model, load_facebook_vectors
from gensim.test.utils import datapath
from hypothesis import given
from hypothesis import strategies as st

from natmal import FastText, NatmalError, NatmalWarning, Vectors
from natmal.errors import InputError, OutputError, SettingError, UnknownWordError
from natmal.vectors.storage.subword_hashing import NgramHasher
from natmal.vectors.storage.subwords import Subwords

UNSEEN_WORDS = ["unheardof", "governmnet", "한글날", "강물에서", "naïveté", "😀😀", "The", "a-b"]
# Each of fastText's threads fills a tenth of the matrix, and the rest is left uninitialized.
SMALL_MODEL_OPTIONS = {"bucket": 500, "thread": 11, "verbose": 0}
TOY_MODEL_BYTES = Path(datapath("toy-model.bin")).read_bytes()


@pytest.fixture(scope="module")
def fasttext():
    return pytest.importorskip("fasttext")


def generate_lines(count):
    rng = np.random.default_rng(0)
    stems = ["river", "lake", "govern", "hear", "the", "a", "한글", "강물", "é", "😀😀😀"]
    words = [
        f"{stem}{suffix}" for stem in stems for suffix in ["", "s", "ment", "에", "은", *range(30)]
    ]
    return [" ".join(rng.choice(words, 12)) for _ in range(count)]


def assert_vectors_match(vectors, get_expected_vector, words):
    """Where `get_expected_vector` returns zeros for an unknown word, natmal must raise."""
    for word in words:
        if (expected := get_expected_vector(word)).any() or word in vectors:
            np.testing.assert_allclose(vectors[word], expected, rtol=0, atol=1e-5, err_msg=word)
        else:
            with pytest.raises(UnknownWordError):
                vectors[word]


@pytest.mark.filterwarnings("ignore:.*keys in another encoding")
@pytest.mark.parametrize(
    "name",
    [
        "crime-and-punishment.bin",
        "lee_fasttext_new.bin",
        "pang_lee_polarity_fasttext.bin",
        "toy-model.bin",
        "toy-model-pretrained.bin",
    ],
)
def test_read_matches_fasttext_on_published_files(name, fasttext):
    vectors, reference = Vectors.load(datapath(name)), fasttext.load_model(datapath(name))
    words, counts = reference.get_words(include_freq=True, on_unicode_error="surrogateescape")
    assert list(vectors.words) == words
    assert vectors.counts.tolist() == counts.tolist()
    printable_words = [word for word in words if word.isprintable()]
    assert_vectors_match(
        vectors, reference.get_word_vector, [*printable_words, *UNSEEN_WORDS, "</s>"]
    )


@pytest.mark.parametrize("name", ["lee_fasttext.bin", "non_ascii_fasttext.bin"])
def test_read_matches_gensim_on_legacy_files(name):
    vectors, reference = Vectors.load(datapath(name)), load_facebook_vectors(datapath(name))
    assert set(vectors.words) == set(reference.index_to_key)
    assert_vectors_match(
        vectors, reference.get_vector, [*(set(vectors.words) - {"</s>"}), *UNSEEN_WORDS]
    )


def test_read_hashes_ngrams_in_model_encoding(tmp_path):
    path = datapath("cp852_fasttext.bin")
    with pytest.warns(NatmalWarning, match="another encoding"):
        raw = Vectors.load(path)
    Vectors.load(path, encoding="cp852").save(tmp_path / "native.safetensors")
    decoded = Vectors.load(tmp_path / "native.safetensors")
    assert "který" in decoded
    for word in ["který", "kterýžto"]:
        assert np.array_equal(
            decoded[word], raw[word.encode("cp852").decode(errors="surrogateescape")]
        )
    decoded.save(tmp_path / "exported.bin", "fasttext")
    reloaded = Vectors.load(tmp_path / "exported.bin", encoding="cp852")
    np.testing.assert_allclose(
        reloaded[["který", "kterýžto"]], decoded[["který", "kterýžto"]], atol=1e-6
    )


@pytest.mark.parametrize(("minn", "maxn"), [(3, 6), (1, 4), (0, 2), (0, 0)])
def test_read_matches_fasttext_on_trained_models(minn, maxn, fasttext, tmp_path):
    (tmp_path / "text").write_text("\n".join(generate_lines(300)))
    reference = fasttext.train_unsupervised(
        str(tmp_path / "text"), dim=7, minn=minn, maxn=maxn, **SMALL_MODEL_OPTIONS
    )
    reference.save_model(str(tmp_path / "model.bin"))
    vectors = Vectors.load(tmp_path / "model.bin")
    assert "</s>" in vectors
    assert_vectors_match(vectors, reference.get_word_vector, [*reference.words, *UNSEEN_WORDS])


@pytest.mark.parametrize(
    "options", [{}, {"qnorm": True, "qout": True, "dsub": 3}, {"cutoff": 400, "qnorm": True}]
)
def test_quantized_model_matches_fasttext_after_each_conversion(options, fasttext, tmp_path):
    labeled_lines = [f"__label__{number} {line}" for number, line in enumerate(generate_lines(300))]
    (tmp_path / "text").write_text("\n".join(labeled_lines))
    reference = fasttext.train_supervised(
        str(tmp_path / "text"), dim=7, minn=2, maxn=4, **SMALL_MODEL_OPTIONS
    )
    reference.quantize(**options)
    reference.save_model(str(tmp_path / "model.ftz"))
    vectors = Vectors.load(tmp_path / "model.ftz")
    assert list(vectors.words) == reference.words
    vectors.save(tmp_path / "native.safetensors")
    for loaded in (vectors, Vectors.load(tmp_path / "native.safetensors")):
        assert_vectors_match(loaded, reference.get_word_vector, [*reference.words, *UNSEEN_WORDS])
        if "cutoff" in options:
            with pytest.raises(OutputError, match=r"pruned .*shrink.*\.safetensors"):
                loaded.save(tmp_path / "model.bin", "fasttext")
            assert not (tmp_path / "model.bin").exists()
        else:
            loaded.save(tmp_path / "model.bin", "fasttext")
            exported = Vectors.load(tmp_path / "model.bin")
            assert_vectors_match(
                exported, reference.get_word_vector, [*reference.words, *UNSEEN_WORDS]
            )


@pytest.fixture(scope="module")
def trained_model():
    parameters = {"dim": 9, "epochs": 3, "buckets": 5000, "seed": 0, "tokenizer": "space"}
    return FastText(hangul="syllables", **parameters).fit(
        [f"{line} </s>" for line in generate_lines(300)]
    )


def test_write_output_loads_in_fasttext(trained_model, fasttext, tmp_path):
    vectors = trained_model.vectors
    vectors.save(tmp_path / "model.bin", "fasttext")
    reference = fasttext.load_model(str(tmp_path / "model.bin"))
    assert reference.words == list(vectors.words)
    assert_vectors_match(vectors, reference.get_word_vector, [*vectors.words, *UNSEEN_WORDS])


@pytest.mark.parametrize("loss", ["negative", "hierarchical", "softmax"])
def test_write_output_loads_in_gensim(trained_model, loss, tmp_path):
    vectors = trained_model.vectors
    vectors.settings["loss"] = loss
    vectors.save(tmp_path / "model.bin", "fasttext")
    reference = load_facebook_model(tmp_path / "model.bin").wv
    assert_vectors_match(
        vectors, reference.get_vector, [*(set(vectors.words) - {"</s>"}), *UNSEEN_WORDS]
    )


def test_write_accepts_vectors_without_ngrams(fasttext, tmp_path):
    vectors = Vectors(["river", "강"], [[1, 2], [3, 4]])
    vectors.save(tmp_path / "model.bin", "fasttext")
    reference = fasttext.load_model(str(tmp_path / "model.bin"))
    assert_vectors_match(vectors, reference.get_word_vector, ["river", "강", "rivers"])
    assert np.array_equal(Vectors.load(tmp_path / "model.bin").matrix, vectors.matrix)


def test_write_rejects_jamo_model_without_creating_file(tmp_path):
    vectors = FastText(dim=4, epochs=1).fit(generate_lines(100)).vectors
    with pytest.raises(OutputError, match=r"jamo.*--hangul"):
        vectors.save(tmp_path / "model.bin", "fasttext")
    assert not list(tmp_path.iterdir())


@pytest.fixture
def pruned_vectors():
    indices = np.arange(2, dtype=np.int32)
    subwords = Subwords(NgramHasher(2, 3, 6), np.ones((2, 4), "f4"), indices, indices, pruned=True)
    return Vectors(["river"], np.ones((1, 4)), counts=[5], subwords=subwords)


def test_save_of_pruned_model_as_word2vec_recommends_only_safetensors(pruned_vectors, tmp_path):
    with pytest.warns(NatmalWarning, match=r"To keep them, save as \.safetensors\.$"):
        pruned_vectors.save(tmp_path / "model.bin")
    assert np.array_equal(Vectors.load(tmp_path / "model.bin").matrix, pruned_vectors.matrix)


def test_train_rejects_pruned_init_for_fasttext_output_before_training(
    cli, pruned_vectors, tmp_path
):
    pruned_vectors.save(tmp_path / "pruned.safetensors")
    (tmp_path / "corpus.txt").write_text("river bank water\n" * 50)
    flags = "--method", "fasttext", "--format", "fasttext", "-o", tmp_path / "model.bin"
    result = cli(
        "train", tmp_path / "corpus.txt", "--init", tmp_path / "pruned.safetensors", *flags
    )
    assert result.status == 1
    assert "pruned .ftz model" in result.err
    assert "Epoch" not in result.err


def test_save_rejects_ftz_suffix(trained_model, tmp_path):
    with pytest.raises(SettingError, match=r"\.ftz.*int8"):
        trained_model.vectors.save(tmp_path / "model.ftz")


@pytest.mark.parametrize("format", ["word2vec-binary", "word2vec-text", "glove", "projector"])
def test_save_warns_when_format_drops_ngrams(trained_model, format, tmp_path):
    with pytest.warns(NatmalWarning, match="words outside the vocabulary will have no vectors"):
        trained_model.vectors.save(tmp_path / "model", format)


def test_read_applies_limit_to_compressed_file(tmp_path):
    (tmp_path / "model.bin.gz").write_bytes(gzip.compress(TOY_MODEL_BYTES))
    complete, limited = (
        Vectors.load(datapath("toy-model.bin")),
        Vectors.load(tmp_path / "model.bin.gz", 3),
    )
    assert limited.words == complete.words[:3]
    assert limited.counts.tolist() == complete.counts[:3].tolist()
    assert np.array_equal(limited[[*limited.words, "unseen"]], complete[[*limited.words, "unseen"]])


@pytest.fixture(scope="module")
def model_path(tmp_path_factory):
    return tmp_path_factory.mktemp("fasttext") / "model.bin"


@given(st.integers(4, len(TOY_MODEL_BYTES) - 1))
def test_read_rejects_file_truncated_at_any_offset(model_path, size):
    model_path.write_bytes(TOY_MODEL_BYTES[:size])
    with pytest.raises(InputError, match=r"truncated"):
        Vectors.load(model_path)


@pytest.mark.filterwarnings("ignore::natmal.errors.NatmalWarning")
@given(st.integers(1, 110), st.sampled_from([-1, 0, 1, 101, 2**31 - 1]))
def test_read_handles_corrupt_integer_field(model_path, field_index, number):
    model_path.write_bytes(
        TOY_MODEL_BYTES[: 4 * field_index]
        + struct.pack("<i", number)
        + TOY_MODEL_BYTES[4 * field_index + 4 :]
    )
    try:
        vectors = Vectors.load(model_path)
    except NatmalError as error:
        message = str(error)
    else:
        message = str(model_path) if np.isfinite(vectors.matrix).all() else ""
    assert str(model_path) in message


def test_read_rejects_newer_format_version(model_path):
    model_path.write_bytes(TOY_MODEL_BYTES[:4] + struct.pack("<i", 13) + TOY_MODEL_BYTES[8:])
    with pytest.raises(InputError, match="version 13"):
        Vectors.load(model_path)


def test_read_returns_documented_settings_keys():
    assert set(Vectors.load(datapath("toy-model.bin")).settings) == {
        "method",
        "loss",
        "cbow",
        "dim",
        "window",
        "epochs",
        "min_count",
        "negative",
        "sample",
        "tokens",
        "min_n",
        "max_n",
        "buckets",
    }
