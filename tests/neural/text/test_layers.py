import pytest
import torch
from torch import nn
from torch.nn.utils.rnn import pack_padded_sequence

from natmal.neural.text.config import Architecture
from natmal.neural.text.layers import RecurrentEncoder


@pytest.mark.parametrize("direction_count", [1, 2])
@pytest.mark.parametrize("model", ["rnn", "lstm", "gru"])
def test_recurrent_encoder_matches_packed_sequences(model, direction_count):
    settings = {"model": model, "dim": 3, "hidden": 5, "layers": 2, "dropout": 0}
    settings |= {"directions": direction_count, "pooling": "last"}
    encoder = RecurrentEncoder(Architecture.from_settings(settings))
    layer_class = getattr(nn, model.upper())
    reference = layer_class(3, 5, 2, batch_first=True, bidirectional=direction_count == 2)
    directions = {"": encoder.forward_layers, "_reverse": encoder.backward_layers}
    reference.load_state_dict(
        {
            name.replace("l0", f"l{layer_index}{suffix}"): weight
            for suffix, layers in directions.items()
            for layer_index, layer in enumerate(layers)
            for name, weight in layer.state_dict().items()
        }
    )
    vectors, lengths = torch.randn(3, 6, 3), torch.tensor([6, 4, 1])
    final_states = reference(pack_padded_sequence(vectors, lengths, batch_first=True))[1]
    final_states = final_states[0] if model == "lstm" else final_states
    expected = torch.cat([*final_states[-direction_count:]], dim=1)
    torch.testing.assert_close(encoder(vectors, lengths), expected)
