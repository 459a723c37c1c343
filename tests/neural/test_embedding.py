import sys

import numpy as np
import pytest
import torch

from natmal import NatmalError, Vectors, embedding_layer
from natmal.text.tokenizer import Tokenizer

MATRIX = np.array([[1, 0], [0, 2], [5, 1]], np.float32)
VECTORS = Vectors(["cat", "new_york", "서울"], MATRIX, tokenizer=Tokenizer("words"))


def test_embedding_layer_reserves_padding_and_unknown_rows():
    layer, encode = embedding_layer(VECTORS)
    ids = encode(["서울, a CAT!", "", None, ["cat"]])
    assert ids.tolist() == [[4, 1, 2], [0, 0, 0], [0, 0, 0], [2, 0, 0]]
    assert (encode.padding_id, encode.unknown_id, layer.padding_idx) == (0, 1, 0)
    assert layer(ids)[0].tolist() == [[5, 1], [2, 1], [1, 0]]
    assert not layer(ids)[1].any()


def test_encoder_pads_or_truncates_to_length():
    encode = embedding_layer(VECTORS)[1]
    assert encode(["cat cat cat", "cat"], length=2).tolist() == [[2, 2], [2, 0]]
    assert [encode(texts).shape for texts in ([""], [])] == [(1, 1), (0, 1)]
    assert encode(["cat"], length=3).tolist() == [[2, 0, 0]]


def test_encoder_preserves_row_order_across_batches():
    ids = embedding_layer(VECTORS)[1](["cat dog", "", "서울"] * 30_000)
    assert ids.tolist() == [[2, 1], [0, 0], [4, 0]] * 30_000


def test_encoder_joins_phrases():
    tokenizer = Tokenizer("words", phrases=[{("new", "york"): 0.9}])
    encode = embedding_layer(Vectors(VECTORS.words, MATRIX, tokenizer=tokenizer))[1]
    assert encode(["New York"]).tolist() == [[3]]


def test_encoder_normalizes_tokens_for_vectors_without_tokenizer():
    encode = embedding_layer(Vectors(["great", "Apple", "apple"], MATRIX))[1]
    assert encode(["Great! Apple apple, pear “Apple,”"]).tolist() == [[2, 3, 4, 1, 3]]


@pytest.mark.parametrize("sparse", [False, True])
def test_to_vectors_exports_trained_copy(sparse):
    assert not embedding_layer(VECTORS)[0].weight.requires_grad
    layer, encode = embedding_layer(VECTORS, freeze=False, sparse=sparse)
    layer(encode(["cat", ""])).sum().backward()
    assert layer.weight.grad.is_sparse == sparse
    torch.optim.SGD(layer.parameters(), 1).step()
    learned = encode.to_vectors(layer)
    assert learned["Cat", "서울"].tolist() == [[0, -1], [5, 1]]
    assert not layer.weight[0].any()
    assert VECTORS["cat"].tolist() == [1, 0]


def test_embedding_layer_rejects_invalid_arguments(monkeypatch):
    encode = embedding_layer(VECTORS)[1]
    with pytest.raises(NatmalError, match="list of texts"):
        encode("one string")
    with pytest.raises(NatmalError, match="has 9 rows"):
        encode.to_vectors(torch.nn.Embedding(9, 2))
    with pytest.raises(NatmalError, match=r"Vectors\.load"):
        embedding_layer("wiki.safetensors")
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(NatmalError, match="'neural' extra"):
        embedding_layer(VECTORS)
