import pytest

from natmal import FastText, Word2Vec
from natmal.errors import SettingError


@pytest.mark.parametrize("model", [Word2Vec, FastText])
@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"workers": 4}, r"needs ray \(--ray\).*use threads"),
        ({"ray": "head-node"}, "HOST:PORT"),
        ({"ray": "ray://head-node:10001"}, "HOST:PORT"),
        ({"ray": "local", "phrases": True}, r"\(--phrases\) works on one machine only"),
        ({"ray": "local", "loss": "softmax"}, "softmax works on one machine only"),
    ],
)
def test_fit_rejects_invalid_ray_parameters(model, parameters, message):
    with pytest.raises(SettingError, match=message):
        model(**parameters).fit([])
