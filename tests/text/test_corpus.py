import random
import threading
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from natmal.errors import InputError, NatmalWarning, OutputError, SettingError
from natmal.text.config import CorpusParameters
from natmal.text.corpus import Corpus
from natmal.text.tokenizer import Tokenizer

EDGE_CASE_TEXTS = st.text(
    "aZ19 \t'’_.,-=<éẞİ\u0301\u0338가ㅋ\u1100\u1161\u200b\u200d\u00a0😀🇰\0\1\n", max_size=30
)


def assert_corpus_matches(corpus, lines):
    counts = Counter(token for line in lines for token in line)
    words = sorted(counts, key=lambda word: (-counts[word], word))
    assert corpus.vocabulary.words == words
    assert corpus.vocabulary.counts.tolist() == [counts[word] for word in words]
    word_ids = {word: index for index, word in enumerate(words)}
    assert corpus.ids.tolist() == [
        word_id for line in lines for word_id in [*map(word_ids.get, line), -1]
    ]
    assert corpus.token_count == counts.total()


@pytest.mark.parametrize("kind", ["words", "space", str.split])
@given(st.lists(EDGE_CASE_TEXTS, max_size=40))
def test_read_matches_tokenizer(kind, texts):
    texts.append("word " * 300)
    corpus = Corpus.read(texts, CorpusParameters(tokenizer=kind, min_count=1))
    assert_corpus_matches(corpus, list(Tokenizer(kind).tokenize(texts)))


@given(st.lists(st.lists(EDGE_CASE_TEXTS)))
def test_read_keeps_token_lists_unchanged(lines):
    lines.append(["New York"])
    corpus = Corpus.read(lines, CorpusParameters(min_count=1))
    assert_corpus_matches(corpus, [[token for token in line if token] for line in lines])
    assert corpus.tokenizer.kind == "space"


@pytest.mark.parametrize("threads", [1, 2, 5])
def test_read_is_correct_across_blocks_for_any_thread_count(write_file, threads):
    rng = random.Random(0)
    words = [f"{'가é'[index % 2] * (index % 9)}w{index}" for index in range(40_000)]
    lines = [rng.choices(words, k=size) for size in [5, 0, 290_000, *[9] * 3000]]
    path = write_file("\n".join(", ".join(line).upper() for line in lines))
    parameters = CorpusParameters(min_count=1, threads=threads)
    for source in (path, lines):
        assert_corpus_matches(Corpus.read(source, parameters), lines)
    parameters.tokenizer = lambda text: text.lower().replace(",", "").split()
    assert_corpus_matches(Corpus.read(path, parameters), lines)


def test_read_drops_rare_words_and_keeps_newlines():
    corpus = Corpus.read(["b a b", "", "rare", "a b"], CorpusParameters(min_count=2))
    assert corpus.ids.tolist() == [0, 1, 0, -1, -1, -1, 1, 0, -1]
    assert (corpus.ids.dtype, corpus.ids.flags.writeable) == (np.int32, True)
    assert corpus.format_summary() == "Read 6 tokens and kept 2 words, covering 83.3% of the text."


def test_max_vocab_keeps_most_frequent_words(read_lines):
    assert read_lines(["d c c b a a"], max_vocab=3) == ["c c b a a"]


def test_read_consumes_generator_on_calling_thread_and_copies_its_list(read_lines):
    def iter_lines():
        line = []
        for word in "abc":
            assert threading.current_thread() is threading.main_thread()
            line[:] = [word]
            yield line

    assert read_lines(iter_lines(), threads=2) == ["a", "b", "c"]


@pytest.mark.parametrize("dtype", [object, "string"])
def test_read_keeps_missing_rows_of_series(read_lines, dtype):
    series = pd.Series([None, "Good film", np.nan, pd.NA, "NA"], dtype=dtype)
    assert read_lines(series) == ["", "good film", "", "", "na"]


def test_read_keeps_missing_rows_among_token_lists(read_lines):
    assert read_lines(pd.Series([None, ["A", "b"], np.nan, np.array(["c"])])) == [
        "",
        "A b",
        "",
        "c",
    ]


def test_read_accepts_stop_words_from_list_or_file(read_lines, write_file):
    stop_word_path = write_file("# English\r\nThe\r\nof\r\nunseen\r\n".encode("utf-16"), "stop.txt")
    for stop_words in (stop_word_path, write_file("the,of, unseen"), {"THE", "of", "unseen"}):
        assert read_lines(["The end of it"], stop_words=stop_words) == ["end it"]
    with pytest.raises(InputError, match="stop word"):
        read_lines(["the"], stop_words=["the"])


def test_read_excludes_overlong_token_with_warning(read_lines):
    with pytest.warns(NatmalWarning, match="1 token over the limit of 1,000 bytes"):
        assert read_lines([f"a {'x' * 1001} {'y' * 1000}"]) == [f"a {'y' * 1000}"]


def test_read_rejects_overlong_run_without_whitespace(read_lines):
    with pytest.raises(InputError, match="10,000,000 characters with no white space"):
        read_lines(["x" * 10_300_000])


def test_min_count_error_suggests_usable_value(read_lines):
    with pytest.raises(SettingError, match=r"occurs 4 times.*--min-count\) to 3 or less"):
        read_lines(["a a a a b b b c"], min_count=5)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ([], "no words"),
        (["...", None], "no words"),
        ([["a", 7.5]], "not the float 7.5"),
        ([["a"], "text"], "list of tokens"),
        (["text", ["a"]], "Expected a text"),
        ([b"bytes"], "Decode"),
        (7, "not of type int"),
        ("two\nlines", "in a list"),
        ("", "in a list"),
        ("the cat sat on the mat " * 30, "in a list"),
        ("x" * 300, "name too long"),
    ],
)
def test_read_rejects_invalid_source(read_lines, source, message):
    with pytest.raises(InputError, match=message):
        read_lines(source)


def test_read_warns_of_file_name_in_list_of_texts(read_lines, write_file):
    name = str(write_file("content"))
    with pytest.warns(NatmalWarning, match="pathlib.Path"):
        assert read_lines([name], tokenizer="space") == [name]


def test_read_names_unusable_temporary_directory(read_lines, monkeypatch, tmp_path):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "missing"))
    with pytest.raises(OutputError, match=r"missing.*TMPDIR"):
        read_lines(["a"])


@pytest.mark.parametrize("text", ["我们今天去北京大学学习，天气很好。", "今日はいい天気ですね。"])
def test_read_warns_of_unsegmented_text_before_min_count_error(read_lines, text):
    with pytest.warns(NatmalWarning, match="no spaces"), pytest.raises(SettingError):
        read_lines([text], min_count=5)


def test_read_accepts_segmented_chinese(read_lines):
    assert read_lines(["我们 今天 去 北京大学"]) == ["我们 今天 去 北京大学"]


@pytest.mark.parametrize(
    "parameters",
    [
        {"tokenizer": "mecab"},
        {"encoding": "klingon"},
        {"encoding": "base64"},
        {"pos": "NNG"},
        {"phrase_threshold": 0.3},
        {"text_column": 0},
        {"text_column": "a", "plain_text": True},
        {"stop_words": [1.5]},
    ],
)
def test_invalid_parameter_error_names_parameter(parameters):
    with pytest.raises(SettingError, match=next(iter(parameters))):
        CorpusParameters(**parameters)
