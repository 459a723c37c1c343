"""Layers that map token vectors to logits. Padding never affects the state of a token."""

import math
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional

from natmal.neural.text.config import Architecture

KEY_MAP = {
    "embedding": "network.embedding",
    "embedding_scale": "network.gain",
    "encoder.forward_layers": "network.encoder.forwards",
    "encoder.backward_layers": "network.encoder.backwards",
    "encoder.input_projection": "network.encoder.widen",
    "encoder.layers": "network.encoder.layers",
    "encoder.norm": "network.encoder.norm",
    "encoder.pooling.scorer": "network.encoder.attention.score",
    "output": "network.output",
}

_HEAD_COUNT = 4
_TOKEN_DROPOUT = 0.1
_RECURRENT_LAYERS = {"rnn": nn.RNN, "lstm": nn.LSTM, "gru": nn.GRU}


def create_attention_mask(vectors: Tensor, lengths: Tensor) -> Tensor:
    """Return a mask that is true for each token of a batch and false for padding."""
    return torch.arange(vectors.shape[1], device=vectors.device) < lengths[:, None]


class AttentionPooling(nn.Module):
    """A weighted mean of a text's hidden states, with learned weights."""

    def __init__(self, input_size: int) -> None:
        super().__init__()
        self.scorer = nn.Linear(input_size, 1, bias=False)

    def forward(self, states: Tensor, lengths: Tensor) -> Tensor:
        padding_mask = ~create_attention_mask(states, lengths)
        scores = self.scorer(states)[..., 0].masked_fill(padding_mask, -math.inf)
        return torch.bmm(scores.softmax(dim=1)[:, None], states)[:, 0]


class RecurrentEncoder(nn.Module):
    """Each direction is a unidirectional layer, and the backward one reads the reversed text.

    Padding therefore always comes last, which avoids `PackedSequence`: it is slow on a CPU.
    """

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        hidden_size, is_bidirectional = architecture.hidden_size, architecture.is_bidirectional
        self.output_size = 2 * hidden_size if is_bidirectional else hidden_size
        input_sizes = [architecture.dim, *[self.output_size] * (architecture.layer_count - 1)]
        create_layer = partial(
            _RECURRENT_LAYERS[architecture.encoder_type], hidden_size=hidden_size, batch_first=True
        )
        self.forward_layers = nn.ModuleList(map(create_layer, input_sizes))
        self.backward_layers = nn.ModuleList(
            map(create_layer, input_sizes if is_bidirectional else [])
        )
        self.pooling = (
            AttentionPooling(self.output_size) if architecture.use_attention_pooling else None
        )

    def forward(self, states: Tensor, lengths: Tensor) -> Tensor:
        batch_size, length = states.shape[:2]
        first_indices = torch.arange(batch_size, device=states.device) * length
        last_indices = first_indices + lengths - 1
        positions = torch.arange(length, device=states.device)
        reversed_positions = (lengths[:, None] - 1 - positions) % length
        reversed_indices = (first_indices[:, None] + reversed_positions).flatten()

        def reverse_tokens(states: Tensor) -> Tensor:
            return _select_tokens(states, reversed_indices).view(batch_size, length, -1)

        for layer_index, forward_layer in enumerate(self.forward_layers):
            outputs = [forward_layer(states)[0]]
            if self.backward_layers:
                backward_layer = self.backward_layers[layer_index]
                outputs.append(reverse_tokens(backward_layer(reverse_tokens(states))[0]))
            states = torch.cat(outputs, dim=2)
        if self.pooling is not None:
            return self.pooling.forward(states, lengths)
        final_states = map(_select_tokens, outputs, (last_indices, first_indices), strict=False)
        return torch.cat(list(final_states), dim=1)


class TransformerEncoder(nn.Module):
    """Self-attention with sinusoidal positions and pre-normalization, which stabilizes training."""

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.output_size = size = architecture.hidden_size
        self.input_projection = nn.Linear(architecture.dim, size)
        self.layers = nn.ModuleList(
            nn.TransformerEncoderLayer(
                size, _HEAD_COUNT, 2 * size, dropout=0, batch_first=True, norm_first=True
            )
            for _ in range(architecture.layer_count)
        )
        self.norm = nn.LayerNorm(size)
        self.pooling = AttentionPooling(size)

    def forward(self, vectors: Tensor, lengths: Tensor) -> Tensor:
        positions = torch.arange(vectors.shape[1], device=vectors.device)[:, None]
        exponents = torch.arange(0, self.output_size, 2).to(vectors) / self.output_size
        angles = positions * 1e4**-exponents
        position_encodings = torch.cat([angles.sin(), angles.cos()], dim=1) * 0.3
        states = self.input_projection(vectors) + position_encodings
        padding_mask = ~create_attention_mask(vectors, lengths)
        for layer in self.layers:
            states = layer(states, src_key_padding_mask=padding_mask)
        return self.pooling.forward(self.norm(states), lengths)


class SequenceNetwork(nn.Module):
    """An encoder and a linear head. The caller looks up `embedding` and passes the vectors."""

    def __init__(self, embedding: Tensor, architecture: Architecture, class_count: int) -> None:
        super().__init__()
        self.embedding = nn.Parameter(embedding)
        self.embedding_scale = nn.Buffer(torch.ones(()))  # standardizes pretrained vectors
        self.dropout = architecture.dropout
        is_transformer = architecture.encoder_type == "transformer"
        self.encoder = (TransformerEncoder if is_transformer else RecurrentEncoder)(architecture)
        self.output = nn.Linear(self.encoder.output_size, class_count)

    def forward(self, vectors: Tensor, lengths: Tensor) -> Tensor:
        # Dropping whole tokens, and the same dimensions at every position, needs few random draws.
        batch_size, length, dim = vectors.shape
        apply_dropout = partial(functional.dropout, training=self.training)
        token_scales = self.embedding_scale.expand(batch_size, length, 1)
        token_scales = apply_dropout(token_scales, _TOKEN_DROPOUT)
        dimension_scales = apply_dropout(vectors.new_ones(batch_size, 1, dim), self.dropout)
        pooled = self.encoder(vectors * token_scales * dimension_scales, lengths)
        logits: Tensor = self.output(apply_dropout(pooled, self.dropout))
        return logits


def _select_tokens(states: Tensor, flat_indices: Tensor) -> Tensor:
    return states.flatten(0, 1).index_select(0, flat_indices)
