import pandas as pd
import pytest

from natmal import NatmalError, NatmalWarning
from natmal.text.config import CorpusParameters
from natmal.text.corpus_reader import CorpusReader


def create_reader(rows, **parameters):
    frame = pd.DataFrame(rows, columns=["user", "item", "time"])
    columns = {"text_column": "item", "group_column": "user", "order_column": "time"}
    return CorpusReader(frame, CorpusParameters(**columns | parameters))


@pytest.mark.parametrize(
    "times",
    [
        [9, 10, 100],
        [-1.5, 0.25, 2e3],
        [2**60, 2**60 + 1, 2**60 + 2],
        ["2023-12-31", "2024-01-02 09:00", "2024-01-02T10:00:00"],
        ["2024-01-01T12:00+09:00", "2024-01-01T05:00Z", "2024-01-01T01:00-05:00"],
        ["12/1/2010 8:26", "12/1/2010 10:03", "1/13/2011 7:00"],
        ["2/1/2011", "13/1/2011", "1/2/2011"],
        ["1/13/2011 12:05 AM", "1/13/2011 9:00 AM", "1/13/2011 1:00 PM"],
        ["2024. 1. 9. 오전 11:00", "2024. 1. 9. 오후 1:00", "2024. 1. 10. 오전 9:00"],
        ["Dec 9, 2010", "Dec 10, 2010", "Apr 1, 2011"],
        list(pd.to_datetime(["2023-12-31", "2024-01-02", "2024-02-01"])),
    ],
)
def test_events_are_ordered_by_value(times):
    rows = [(10, "SKU-3", times[2]), (9, 7, times[1]), (10, "SKU-1", times[0]), (10, 2, times[1])]
    assert list(create_reader(rows).iter_token_lists()) == [["7"], ["SKU-1", "2", "SKU-3"]]


def test_events_keep_row_order_without_order_column():
    reader = create_reader([("a", "y", 2), ("b", "z", 0), ("a", "x", 1)], order_column=None)
    assert list(reader.iter_token_lists()) == [["y", "x"], ["z"]]


def test_recurring_names_are_single_tokens():
    reader = create_reader([(1, ["RED MUG", "TEA POT"][n % 2], n) for n in range(4)])
    assert list(reader.iter_token_lists()) == [["RED_MUG", "TEA_POT"] * 2]


def test_distinct_sentences_are_joined_as_text():
    reader = create_reader([(1, "It is me", 2), (1, "Who is it?", 1)])
    assert (reader.has_tokens, "".join(reader.iter_blocks())) == (False, "Who is it? It is me\n")


def test_events_without_group_are_counted():
    with pytest.warns(NatmalWarning, match='Skipped 1 row .* column "user"'):
        reader = create_reader([(1, "a", 1), (None, "b", 2)])
    assert list(reader.iter_token_lists()) == [["a"]]


@pytest.mark.parametrize(
    ("times", "message"),
    [
        (["1/2/2011", "2/1/2011"], "which number is the day"),
        (["13/1/2011", "1/13/2011"], "line 2: '1/13/2011'"),
        (["1", "soon"], "line 2: 'soon'"),
        (["1", ""], "line 2: ''"),
    ],
)
def test_ambiguous_or_invalid_timestamps_are_rejected(times, message):
    with pytest.raises(NatmalError, match=message):
        list(create_reader([(1, "a", time) for time in times]).iter_token_lists())


def test_tokenize_suggests_group_column_for_event_log(cli, tmp_path):
    (path := tmp_path / "log.csv").write_text("user,item,time\n1,7,100\n1,8,200\n2,7,300\n")
    assert "--group-column" in cli("tokenize", path).err
    flags = "--text-column", "item", "--group-column", "user", "--order-column", "time"
    assert cli("tokenize", path, *flags).out == "7 8\n7\n"
