"""Batched prediction and attribution, shared by all neural text classifiers."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from natmal.features.attribution import Reason
from natmal.io.container import Container
from natmal.neural.device import configure_torch_runtime, override_flags, resolve_device
from natmal.neural.history import History
from natmal.neural.sequences import Sequences
from natmal.parameters import RuntimeParameters
from natmal.text.text_batch import TextBatch
from natmal.text.tokenizer import Tokenizer
from natmal.utils.arrays import Float32Array, Float64Array, Int64Array
from natmal.utils.resources import resolve_thread_count

_CHUNK_CHARACTERS = 1 << 19
_PREDICTION_BATCH_SIZE = 64
_EXPLANATION_BATCH_SIZE = 16
_INTEGRATION_STEP_COUNT = 16


@dataclass(frozen=True)
class EncodedTexts:
    """Tokenized texts, with the functions that interpret their ids."""

    sequences: Sequences
    truncated_count: int
    embed_ids: Callable[[Int64Array], Tensor]  # maps a padded batch of ids to their vectors
    get_words: Callable[[int], list[str]]  # the word of each id of one text; "" for special tokens


class NeuralClassifier(ABC):
    """A model whose `network` maps a batch of token vectors and their lengths to logits."""

    network: nn.Module
    class_count: int
    max_length: int
    tokenizer: Tokenizer | None = None
    history: History

    @abstractmethod
    def encode_texts(self, texts: TextBatch) -> EncodedTexts:
        """Tokenize the texts and truncate them to `max_length`."""

    @abstractmethod
    def write_to_container(self, container: Container) -> None:
        """Add the model's tensors and metadata to `container`."""

    @property
    def device(self) -> torch.device:
        return next(self.network.parameters()).device

    def create_inputs(self, encoded: EncodedTexts, batch: Int64Array) -> tuple[Tensor, Tensor]:
        """Return the network's arguments. An empty text is treated as one padding token."""
        lengths = np.maximum(encoded.sequences.get_lengths(batch), 1)
        vectors = encoded.embed_ids(encoded.sequences.pad_rows(batch))
        return vectors, torch.from_numpy(lengths).to(vectors.device)

    def score_rows(self, encoded: EncodedTexts, row_indices: Int64Array) -> Float64Array:
        """Return the logits of `row_indices`, which must be in ascending order."""
        logits = np.empty((len(row_indices), self.class_count))
        batches = encoded.sequences.create_sorted_batches(row_indices, _PREDICTION_BATCH_SIZE)
        with torch.no_grad():
            for batch in batches:
                batch_logits = self.network(*self.create_inputs(encoded, batch))
                logits[row_indices.searchsorted(batch)] = batch_logits.cpu().numpy()
        return logits

    def compute_logits(self, texts: TextBatch, runtime: RuntimeParameters) -> Float64Array:
        logits = np.empty((len(texts), self.class_count))
        with self._enter_runtime(runtime):
            for chunk, encoded in self._encode_chunks(texts):
                logits[chunk] = self.score_rows(encoded, np.arange(len(encoded.sequences)))
        return logits

    def count_truncated_texts(self, texts: TextBatch) -> int:
        # A token has at least one byte and a character at most four, so short texts are skipped.
        long_rows = np.flatnonzero(4 * texts.lengths > self.max_length).tolist()
        long_texts = TextBatch([texts.items[row] for row in long_rows], texts.has_tokens)
        return sum(encoded.truncated_count for _, encoded in self._encode_chunks(long_texts))

    def explain_predictions(
        self, texts: TextBatch, class_pairs: Int64Array, topn: int, runtime: RuntimeParameters
    ) -> list[list[Reason]]:
        reasons: list[list[Reason]] = [[] for _ in range(len(texts))]
        class_signs = np.zeros((len(texts), self.class_count), np.float32)
        np.put_along_axis(class_signs, class_pairs, [1, -1], axis=1)
        # cuDNN computes the gradient of a recurrent layer only in training mode.
        with self._enter_runtime(runtime), override_flags(torch.backends.cudnn, enabled=False):
            for chunk, encoded in self._encode_chunks(texts):
                sequences = encoded.sequences
                row_indices = np.arange(len(sequences))
                for batch in sequences.create_sorted_batches(row_indices, _EXPLANATION_BATCH_SIZE):
                    attributions = self._compute_integrated_gradients(
                        *self.create_inputs(encoded, batch), class_signs[chunk][batch]
                    )
                    for row, weights in zip(batch.tolist(), attributions.tolist(), strict=True):
                        words = encoded.get_words(row)
                        reasons[chunk.start + row] = _select_top_words(words, weights, topn)
        return reasons

    @contextmanager
    def _enter_runtime(self, runtime: RuntimeParameters) -> Iterator[None]:
        device = resolve_device(runtime.device)
        with configure_torch_runtime(device, resolve_thread_count(runtime.threads)):
            if device != self.device:
                self.network.to(device)
            yield

    def _compute_integrated_gradients(
        self, vectors: Tensor, lengths: Tensor, class_signs: Float32Array
    ) -> Tensor:
        """Attribute the logit margin to tokens (Sundararajan et al. 2017), with a zero baseline."""
        vectors, signs = vectors.detach(), torch.from_numpy(class_signs).to(vectors.device)
        gradient_sums = torch.zeros_like(vectors)
        for step in range(_INTEGRATION_STEP_COUNT):
            interpolated = (vectors * ((step + 0.5) / _INTEGRATION_STEP_COUNT)).requires_grad_()
            margin = (self.network(interpolated, lengths) * signs).sum()
            gradient_sums += torch.autograd.grad(margin, interpolated)[0]
        return (gradient_sums * vectors).sum(dim=2) / _INTEGRATION_STEP_COUNT

    def _encode_chunks(self, texts: TextBatch) -> Iterator[tuple[slice, EncodedTexts]]:
        for chunk in texts.iter_slices(_CHUNK_CHARACTERS):
            yield chunk, self.encode_texts(texts.select_rows(chunk))


def _select_top_words(words: list[str], weights: list[float], topn: int) -> list[Reason]:
    totals: defaultdict[str, float] = defaultdict(float)
    for word, weight in zip(words, weights, strict=False):  # `weights` also covers the padding
        totals[word] += weight
    reasons = [Reason(word, total) for word, total in totals.items() if word and total > 0]
    return sorted(reasons, key=lambda reason: -reason.weight)[:topn]
