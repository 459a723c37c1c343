import pytest
import torch
from torch import nn

from natmal.io.container import Container
from natmal.neural.serialization import load_network, write_weights

KEY_MAP = {"0": "network.first", "0.bias": "network.offset"}


def create_network(output_size=3):
    return nn.Sequential(nn.Linear(2, output_size))


def test_weights_round_trip_under_mapped_keys():
    network, container = create_network(), Container("test", 1)
    write_weights(network, KEY_MAP, container)
    assert list(container.tensors) == ["network.first.weight", "network.offset"]
    assert torch.equal(
        load_network(create_network, KEY_MAP, container)[0].weight, network[0].weight
    )


def test_load_network_rejects_shape_mismatch_without_allocating():
    write_weights(create_network(), KEY_MAP, container := Container("test", 1))
    with pytest.raises(ValueError, match=r"network.first.weight has the shape \(3, 2\)"):
        load_network(lambda: create_network(10**12), KEY_MAP, container)
