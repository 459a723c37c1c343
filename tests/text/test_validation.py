import numpy as np
import pandas as pd
import pytest

from natmal import BagOfWords, Vocabulary
from natmal.errors import InputError
from natmal.text.validation import convert_to_tokens

ID_LISTS = [[7, -1, 7], [10**12, 7, 0]]


@pytest.mark.parametrize(
    "sequences",
    [
        ID_LISTS,
        np.array(ID_LISTS),
        [np.array(ids) for ids in ID_LISTS],
        [list(np.array(ids)) for ids in ID_LISTS],
        pd.Series(ID_LISTS),
        [["7", -1, 7], (10**12, "7", 0)],
    ],
)
def test_integer_ids_are_tokens_in_decimal(sequences):
    vocabulary = Vocabulary.read(sequences, stop_words=[0])
    assert vocabulary.words == ["7", "-1", "1000000000000"]
    assert vocabulary.encode(sequences) == [[0, 1, 0], [2, 0]]
    assert BagOfWords().fit_transform(sequences).toarray().tolist() == [[1, 0, 0, 2], [0, 1, 1, 1]]


@pytest.mark.parametrize("tokens", [[1.0], [True], [None], np.array([0.5]), np.array([[1]])])
def test_convert_to_tokens_rejects_other_types(tokens):
    with pytest.raises(InputError, match="must be a str or an integer"):
        convert_to_tokens(tokens)
