import pytest

from natmal import LSA, PPMI, FastText, GloVe, NatmalWarning, Word2Vec
from natmal.embeddings.training import reading
from natmal.errors import TrainingError

ITEMS = [f"item{index % 20}" for index in range(1000)]


@pytest.mark.parametrize("model_class", [Word2Vec, FastText, GloVe, PPMI, LSA])
def test_event_log_error_names_group_and_order_columns(model_class):
    with pytest.raises(TrainingError, match=r"1\.96%.*--group-column.*--order-column"):
        model_class().fit(ITEMS + ["bank charges"] * 10)


@pytest.mark.parametrize("block_size", [3, 1 << 20])
def test_mostly_isolated_tokens_give_warning(monkeypatch, block_size):
    monkeypatch.setattr(reading, "_SCAN_BLOCK_SIZE", block_size)
    with pytest.warns(NatmalWarning, match=r"Only 20\.00% of the tokens"):
        Word2Vec(dim=4, epochs=1).fit(ITEMS + ["item1 item2"] * 125)


def test_empty_lines_do_not_count_as_isolated_tokens():
    assert len(Word2Vec(dim=4, epochs=1).fit(["a b", "", "", ""] * 50).vectors) == 2
