import logging
import os
import subprocess
import sys
import unicodedata

import pytest

from natmal import Vocabulary
from natmal.errors import InputError, MissingExtraError, SettingError
from natmal.text.tokenizer import Tokenizer

FORK_SCRIPT = """
import os, signal, sys
from natmal.text.tokenizer import Tokenizer

tokenizer = Tokenizer("kiwi")
texts = ["배우가 연기를 배웠다", "", "영화 배우. " * 1000]
expected = list(tokenizer.split_lines(texts, threads=2))
if process_id := os.fork():
    assert os.waitpid(process_id, 0)[1] == 0
else:
    signal.alarm(60)  # ends the child process if it deadlocks, also at exit
assert list(tokenizer.tokenize(texts)) == expected
"""


def test_kiwi_yields_lemmas_for_each_text():
    decomposed = unicodedata.normalize("NFD", "안 봐 ㅋㅋ TV")
    texts = [
        "배우가 연기를 배웠다!",
        "",
        decomposed,
        "영화 배우. " * 1000,
        "끝<br>&quot;영화&quot;",
    ]
    assert list(Tokenizer("kiwi").tokenize(texts)) == [
        ["배우", "가", "연기", "를", "배우다", "었", "다"],
        [],
        ["안", "보다", "어", "ㅋㅋ", "tv"],
        ["영화", "배우"] * 1000,
        ["끝", "영화"],
    ]


def test_stored_tokenizer_keeps_pos_filter_and_user_dictionary(tmp_path, caplog):
    caplog.set_level(logging.INFO, "natmal")
    dictionary_path = tmp_path / "dictionary.txt"
    dictionary_path.write_bytes(
        "# 신조어\r\n낱말벡터\r\n새벽배송 NNG\r\n킹받/VA\r\n".encode("cp949")
    )
    vocabulary = Vocabulary.read(
        ["낱말벡터가 아주 좋다", "새벽배송"],
        tokenizer="kiwi",
        pos="nn, VA",
        user_dictionary=dictionary_path,
    )
    assert vocabulary.words == ["낱말벡터", "새벽배송", "좋다"]
    assert 'Dictionary entries that matched nothing: 1 of 3 ("킹받다").' in caplog.messages
    dictionary_path.unlink()
    restored = Tokenizer.from_dict(vocabulary.tokenizer.to_dict())
    assert list(restored.tokenize(["낱말벡터는 좋았다"])) == [["낱말벡터", "좋다"]]


@pytest.mark.skipif(not hasattr(os, "fork"), reason="requires os.fork")
def test_kiwi_tokenizes_and_exits_in_forked_process():
    subprocess.run([sys.executable, "-c", FORK_SCRIPT], check=True)


def test_kiwi_propagates_error_raised_during_read_ahead(tmp_path):
    with pytest.raises(InputError, match="No such file"):
        Vocabulary.read([" " * 300_000, tmp_path / "missing.txt"], tokenizer="kiwi")


def test_kiwi_rejects_unknown_tag_prefix():
    with pytest.raises(SettingError, match=r"(?s)NOUN.*NNG"):
        list(Tokenizer("kiwi", pos=["NOUN"]).tokenize(["영화"]))


def test_kiwi_rejects_unknown_dictionary_tag_with_line_number():
    with pytest.raises(InputError, match=r"QQ.*line 2"):
        list(Tokenizer("kiwi", user_dictionary="가\n나\tQQ").tokenize(["영화"]))


def test_missing_kiwi_error_names_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "kiwipiepy", None)
    with pytest.raises(MissingExtraError, match=r"pip install.*korean"):
        list(Tokenizer("kiwi").tokenize(["영화"]))
