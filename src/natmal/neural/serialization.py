"""Conversion between a network's state dict and container tensors, without pickle."""

from collections.abc import Callable, Mapping

import numpy as np
import torch
from torch import Tensor, nn

from natmal.io.container import Container
from natmal.neural.device import CPU, configure_torch_runtime

# Maps the path of each submodule, parameter or buffer to its name in a model file. The longest
# matching path applies, and an unmapped tensor is an error, so a rename cannot change the format.
type KeyMap = Mapping[str, str]


def write_weights(network: nn.Module, key_map: KeyMap, container: Container) -> None:
    """Add the parameters and buffers of `network` to `container`."""
    for key, tensor in _map_state_dict(network, key_map).items():
        container.tensors[key] = tensor.cpu().numpy()


def load_network[Network: nn.Module](
    create_network: Callable[[], Network], key_map: KeyMap, container: Container
) -> Network:
    """Return `create_network()` with the stored weights, on the CPU and in evaluation mode.

    Unknown tensors are ignored. A mismatch raises `ValueError` or `KeyError`, which
    `translate_parse_errors` reports as a corrupt file.
    """
    with configure_torch_runtime(CPU, torch.get_num_threads()):
        try:
            with torch.device("meta"):  # allocates nothing, whatever sizes a corrupt file has
                expected_tensors = _map_state_dict(create_network(), key_map)
        except (AssertionError, RuntimeError) as error:
            raise ValueError(f"the network cannot be built ({error})") from error
        for key, tensor in expected_tensors.items():
            array, expected_shape = container.tensors[key], tuple(tensor.shape)
            if array.shape != expected_shape:
                raise ValueError(f"{key} has the shape {array.shape}, expected {expected_shape}")
            if not np.isfinite(array).all():
                raise ValueError(f"{key} contains NaN or infinity")
        network = create_network()
        for key, tensor in _map_state_dict(network, key_map).items():
            tensor.numpy()[...] = container.tensors[key]
        return network.eval()


def _map_state_dict(network: nn.Module, key_map: KeyMap) -> dict[str, Tensor]:
    tensors = {}
    for name, tensor in network.state_dict().items():
        path = max((path for path in key_map if f"{name}.".startswith(f"{path}.")), key=len)
        tensors[key_map[path] + name.removeprefix(path)] = tensor
    return tensors
