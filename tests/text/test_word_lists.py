import logging

import pytest

from natmal import BagOfWords, Classifier, Vocabulary
from natmal.errors import InputError
from natmal.text.tokenizer_config import TokenizerParameters
from natmal.text.word_lists import read_user_dictionary


@pytest.fixture
def write_list(tmp_path):
    def write_file(name, content):
        (tmp_path / name).write_text(content, encoding="utf-8")
        return tmp_path / name

    return write_file


def get_stop_words(stop_words, tokenizer="kiwi"):
    parameters = TokenizerParameters(tokenizer=tokenizer, stop_words=stop_words)
    return parameters.create_tokenizer().stop_words


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("list.txt", "# comment\n는\n\n있다\n"),
        ("list.txt", "는, 있다"),
        ("list.txt", '[\n "는",\n "있다"\n]'),
        ("list.json", '["\\ub294/JX", ["있", "VV"]]'),
        ("list.txt", "['는', '있다']"),
        ("list.txt", "/SF\n는/JX\n있/VV\n"),
        ("list.txt", "는/JX 있/VV"),
        ("list.txt", 'stop_words = [\n  "는",  # a particle\n  "있다",\n]'),
        ("list.txt", "[는; 있다]"),
        ("list.txt", "는 JX\n있다 Verb\n"),
        ("list.txt", "는\tJX\t0.018\n있\tVA\t1e-3\n"),
        ("list.txt", "는\t120\n있다,7\n"),
        ("list.txt", " | comment\n는   | a particle\n있다\n"),
        ("list.csv", "는,,,,JX,*,T,는,*,*,*,*\n있,1,2,-3,VV,*,T,있,*,*,*,*\n"),
        ("list.csv", "word\n는\n있다\n"),
        ("list.csv", '"word"\n"는"\n"있다"\n'),
        ("list.csv", ",0\n0,는\n1,있다\n"),
        ("list.csv", "word,lexicon\n는,a\n있다,b\n"),
        ("list.txt", "불용어\n는\n있다\n"),
    ],
)
def test_stop_word_formats_give_same_words(write_list, name, content):
    assert get_stop_words(write_list(name, content)) == {"는", "있다"}


def test_stop_words_in_python_list_can_have_tags():
    assert get_stop_words(["\u11ab/ETM", "하/XSV", "하/VV"]) == {"ㄴ", "하", "하다"}
    assert get_stop_words(["the/DT", "TCP/IP"], "words") == {"the", "tcp_ip"}


def test_stop_word_that_resembles_header_is_kept_in_plain_list(write_list):
    assert get_stop_words(write_list("list.txt", "word\nterm\n"), "words") == {"word", "term"}
    assert get_stop_words(write_list("list.csv", "a,word,b\n"), "words") == {"a", "word", "b"}


def test_stop_words_of_space_tokenizer_keep_tags_and_punctuation(write_list):
    path = write_list("list.txt", '[\n"\n,\n는/JX\n')
    assert get_stop_words(path, "space") == {"[", '"', ",", "는/JX"}
    assert get_stop_words(write_list("list.json", '["A b", 7]'), "space") == {"A b", "7"}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('["a",\n"b"\n"c"]', "line 3: invalid JSON"),
        ('{"ko": ["는"]}', "line 1: the JSON value is not an array"),
        ('["a", null]', "element 2: null is not a word"),
        ("했,,,,VV+EP,*,T,했", r"line 1: VV\+EP is not a Kiwi tag"),
        ("는\n/JKS", "line 2: the tag JKS has no word"),
    ],
)
def test_invalid_stop_word_file_is_rejected_with_location(write_list, content, message):
    with pytest.raises(InputError, match=f"list.txt, {message}"):
        get_stop_words(write_list("list.txt", content))


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("새벽배송 NNG", "새벽배송\tNNG"),
        ("새벽배송/NNG", "새벽배송\tNNG"),
        ("새벽배송,NNG", "새벽배송\tNNG"),
        ("새벽배송 / NNG  # comment", "새벽배송\tNNG"),
        ("새벽배송 (NNG)", "새벽배송\tNNG"),
        ("새벽배송,*,*,*,NNG,*,T,새벽배송", "새벽배송\tNNG"),
        ("새벽 배송  NNG -2.5", "새벽 배송\tNNG\t-2.5"),
        ("새벽배송,,,,NNG,*,T,새벽배송,*,*,*,*", "새벽배송\tNNG"),
        ('"가,나",1786,3546,2953,NNP,*,F,가나,*,*,*,*', "가,나\tNNP"),
        ("킹받다\tAdjective", "킹받\tVA"),
        ('["새벽배송", "로켓배송/NNG"]', "새벽배송\n로켓배송\tNNG"),
        ("word\n새벽배송", "\n새벽배송"),
        ("단어,품사\n새벽배송,NNG", "\n새벽배송\tNNG"),
    ],
)
def test_read_user_dictionary_converts_to_kiwi_format(write_list, content, expected):
    assert read_user_dictionary(write_list("dictionary.csv", content)) == f"{expected}\n"


def test_read_user_dictionary_preserves_kiwi_format(write_list):
    content = "# a, b\n\n삼성 SDS\nA/S\n1,000원\n키위\tNNP\t-5.0\n사겼다\t사귀/VV + 었/EP + 다/EF\n"
    content += "기위\t키위/NNG\t-3.0\n"
    assert read_user_dictionary(write_list("dictionary.txt", content)) == content


@pytest.mark.parametrize(
    "line", ["나\tQQ", "나/NNX", "나 nng", "나 NNX", "나 NNG 다", "나,다,라", "나,,,,QQ,*", "/NNG"]
)
def test_read_user_dictionary_rejects_invalid_line(write_list, line):
    with pytest.raises(InputError, match=r"dictionary\.txt, line 2: "):
        read_user_dictionary(write_list("dictionary.txt", f"가\n{line}\n"))


@pytest.mark.parametrize(
    "train",
    [
        Vocabulary.read,
        lambda texts, **parameters: BagOfWords(**parameters).fit(texts),
        lambda texts, **parameters: Classifier(**parameters).fit(texts, [0, 1] * 10),
        lambda texts, **parameters: Classifier(model="gru", epochs=1, **parameters).fit(
            texts, [0, 1] * 10
        ),
    ],
)
def test_unmatched_stop_words_are_logged_once(caplog, train):
    caplog.set_level(logging.INFO, "natmal")
    train(["a b c d e The", "f g"] * 10, stop_words=["the", "unused"])
    messages = [message for message in caplog.messages if "matched nothing" in message]
    assert messages == ['Stop words that matched nothing: 1 of 2 ("unused").']
