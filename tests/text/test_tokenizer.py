import json
import subprocess
import sys
import unicodedata
from pathlib import Path

import pandas as pd
import pytest

from natmal.errors import InputError, SettingError
from natmal.text.tokenizer import Tokenizer

FIXTURE_DIRECTORY = Path(__file__).parent / "fixtures"


def tokenize_text(text, *args, **options):
    [tokens] = Tokenizer(*args, **options).tokenize([text])
    return tokens


def round_trip_tokenizer(tokenizer):
    return Tokenizer.from_dict(json.loads(json.dumps(tokenizer.to_dict())))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Hello, WORLD! (A test.)", "hello world a test"),
        ("Don't don’t 'quoted' dogs'", "don't don't quoted dogs"),
        ("new_york _italic_ well-known", "new_york italic well known"),
        ("3.14, 7,101,102 end.Start 5.", "3.14 7 101 102 end start 5"),
        ("Straße ΟΔΟΣ", "strasse οδοσ"),
        ("이 영화 안 좋다ㅠㅠ ㅋㅋ '기생충'은", "이 영화 안 좋다ㅠㅠ ㅋㅋ 기생충 은"),
        (unicodedata.normalize("NFD", "Café 한글"), "café 한글"),
        ("a\u00a0b\u3000c\u2009d\u200be\u3164f", "a b c d e f"),
        ("\ufeffso\u00adft jo\u200din\u2060ed \u200fx", "soft joined x"),
        ("हिन्दी भाषा। ที่นี่", "हिन्दी भाषा ที่นี่"),
        ("ok😀😀 👍🏽 👩\u200d🔧 🇰🇷🇺🇸 ❤\ufe0f ©", "ok 😀 😀 👍🏽 👩\u200d🔧 🇰🇷 🇺🇸 ❤"),
        ("two\nlines", "two lines"),
    ],
)
def test_words_tokenizer_splits_and_normalizes(text, expected):
    assert tokenize_text(text) == expected.split(" ")


def test_space_tokenizer_splits_only_at_ascii_whitespace():
    assert tokenize_text("<unk> A,\t10\u00a0km\x1cx </s>", "space") == [
        "<unk>",
        "A,",
        "10\u00a0km\x1cx",
        "</s>",
    ]


def test_tokenize_preserves_order_of_token_lists_and_missing_values():
    token_lists = Tokenizer().tokenize(["A b", None, ["New York"], float("nan"), 42])
    assert list(token_lists) == [["a", "b"], [], ["New York"], [], ["42"]]


def test_tokenize_rejects_single_string():
    with pytest.raises(InputError, match=r"\[text\]"):
        list(Tokenizer().tokenize("a text"))


def test_from_dict_restores_stop_words_and_phrases():
    passes = [{("new", "york"): 0.9}, {("new_york", "times"): 0.7}]
    tokenizer = round_trip_tokenizer(Tokenizer(stop_words=["The"], phrases=passes))
    assert list(tokenizer.tokenize(["The New York Times, new"])) == [["new_york_times", "new"]]
    assert tokenizer.phrases == passes


@pytest.mark.parametrize(
    ("version", "expected_tokens", "expected_query"),
    [(1, ["new_york", "br", "a", "amp", "b"], "a_amp_b"), (2, ["new_york", "a", "b"], "a_b")],
)
def test_stored_tokenizer_keeps_rules_of_its_version(version, expected_tokens, expected_query):
    stored_fields = json.loads((FIXTURE_DIRECTORY / f"tokenizer-v{version}.json").read_text())
    tokenizer = Tokenizer.from_dict(stored_fields)
    assert list(tokenizer.tokenize(["The New York<br>A&amp;B"])) == [expected_tokens]
    assert tokenizer.normalize_word("A&amp;B") == expected_query
    assert tokenizer.to_dict() == stored_fields


def test_to_dict_writes_exact_keys():
    tokenizer = Tokenizer(
        "kiwi", stop_words=["a"], pos=["NN"], user_dictionary="b\n", phrases=[{("c", "d"): 0.5}]
    )
    assert tokenizer.to_dict() == {
        "version": 2,
        "kind": "kiwi",
        "stop_words": ["a"],
        "pos": ["NN"],
        "user_dictionary": "b\n",
        "phrases": [[["c", "d", 0.5]]],
    }
    assert Tokenizer().to_dict() == {"version": 2, "kind": "words"}
    assert Tokenizer("space").to_dict() == {"version": 1, "kind": "space"}
    assert Tokenizer(str.split).to_dict() == {"version": 1, "kind": "callable", "function": "split"}


@pytest.mark.parametrize(
    ("stored_fields", "message"),
    [({"version": 3}, "Upgrade"), ({"version": 1, "kind": "x"}, "corrupt"), ([], "corrupt")],
)
def test_from_dict_rejects_invalid_fields(stored_fields, message):
    with pytest.raises(InputError, match=message):
        Tokenizer.from_dict(stored_fields)


def test_restored_callable_tokenizer_requires_function():
    def split_commas(text):
        return text.split(",")

    tokenizer = round_trip_tokenizer(round_trip_tokenizer(Tokenizer(split_commas)))
    with pytest.raises(SettingError, match="Python tokenizer, split_commas"):
        list(tokenizer.tokenize(["a,b"]))
    assert list(tokenizer.tokenize([["a"]])) == [["a"]]
    tokenizer.function = split_commas
    assert list(tokenizer.tokenize(["a b,c"])) == [["a b", "c"]]


def test_tokenize_rejects_function_that_returns_string():
    with pytest.raises(InputError, match="list of tokens"):
        tokenize_text("text", str.lower)


def test_query_normalization_matches_tokenization():
    assert list(map(Tokenizer().normalize_word, ["Paris,", "New York", "?"])) == [
        "paris",
        "new_york",
        "?",
    ]
    assert Tokenizer("space").normalize_word("Paris,") == "Paris,"
    assert Tokenizer("kiwi").normalize_word(unicodedata.normalize("NFD", "TV 배우")) == "tv_배우"


def test_tokenizer_import_loads_no_heavy_module():
    code = "import sys, natmal.text.config; print(*sys.modules)"
    module_names = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "natmal.text.tokenizer" in module_names
    assert not {"numba", "numpy", "kiwipiepy", "regex", "chardet"}.intersection(module_names)


@pytest.mark.parametrize("table_type", [dict, pd.DataFrame])
def test_tokenize_rejects_table(table_type):
    with pytest.raises(InputError, match="a column of texts"):
        list(Tokenizer().tokenize(table_type({"text": ["a b", "c d"]})))
