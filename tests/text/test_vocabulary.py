from natmal.text.vocabulary import Vocabulary

TEXTS = ["The cat saw the dog.", "the 고양이 cat"]


def test_read_orders_words_by_count_and_keeps_tokenizer():
    vocabulary = Vocabulary.read(TEXTS)
    assert vocabulary.words == ["the", "cat", "dog", "saw", "고양이"]
    assert vocabulary.encode(["THE owl, the 고양이!", "", ["dog"]]) == [[0, 0, 4], [], [2]]


def test_encode_uses_unknown_and_padding_ids():
    vocabulary = Vocabulary.read(TEXTS, min_count=2)
    assert (vocabulary.unknown_id, vocabulary.padding_id) == (2, 3)
    texts = ["the owl cat", "cat"]
    assert vocabulary.encode(texts, unknown=True) == [[0, 2, 1], [1]]
    assert vocabulary.encode_padded(texts).tolist() == [[0, 1], [1, 3]]
    assert vocabulary.encode_padded(texts, 2, unknown=True).tolist() == [[0, 2], [1, 3]]


def test_one_hot_has_row_for_each_token():
    vocabulary = Vocabulary.read(TEXTS, min_count=2)
    assert vocabulary.one_hot("cat owl the").toarray().tolist() == [[0, 1], [0, 0], [1, 0]]
    assert vocabulary.one_hot(["owl"], unknown=True).toarray().tolist() == [[0, 0, 1]]


def test_encode_padded_accepts_empty_input():
    vocabulary = Vocabulary.read(TEXTS)
    assert vocabulary.encode_padded([]).shape == (0, 0)
    assert vocabulary.encode_padded([""], 2).tolist() == [[vocabulary.padding_id] * 2]
