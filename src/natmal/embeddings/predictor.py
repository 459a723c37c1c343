"""Word probabilities from the input and output weights of a trained word2vec model."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from natmal.embeddings.training.losses import Loss
from natmal.utils.arrays import Float32Array, Float64Array
from natmal.vectors.vectors import Vectors


@dataclass(kw_only=True)
class Predictor:
    """Uses a word2vec model as a language model."""

    words: list[str]  # Those of the corpus. After a warm start, the vectors have others too.
    loss: Loss
    outputs: Float32Array
    keep_probabilities: Float64Array  # Of surviving subsampling.
    frequencies: Float64Array  # Relative, in the subsampled corpus.
    cbow: bool
    mean_context_size: float  # In training.
    _mean_vector: Float32Array | None = None

    def compute_probabilities(self, context: Float32Array, vectors: Vectors) -> Float64Array:
        """Return each word's probability given the `context` vectors, without subsampling."""
        if self.cbow:
            # The mean of a few words has a far larger norm than the means that CBOW was trained
            # on, and would be overconfident. The mean word pads the context to its mean size.
            padding_size = max(0, self.mean_context_size - len(context))
            total = context.sum(axis=0) + padding_size * self._get_mean_vector(vectors)
            hidden = np.asarray(total / (len(context) + padding_size), np.float32)
            logits = self._compute_logits(hidden)
        else:
            # Skip-gram conditions on one context word at a time. Bayes' rule would multiply their
            # evidence, but they are far from independent, so n words count as sqrt(n).
            logits = self._compute_logits(context[0])
            for vector in context[1:]:
                logits += self._compute_logits(vector)
            if len(context) > 1:
                effective_size = math.sqrt(len(context))
                logits = logits / effective_size + (1 - effective_size) * self._log_frequencies
        probabilities: Float64Array = np.exp(logits - logits.max())
        probabilities /= self.keep_probabilities
        probabilities /= probabilities.sum()
        return probabilities

    @cached_property
    def _log_frequencies(self) -> Float64Array:
        return np.log(self.frequencies)

    def _get_mean_vector(self, vectors: Vectors) -> Float32Array:
        if self._mean_vector is None:
            weights = np.bincount(vectors.indices(self.words), self.frequencies, len(vectors))
            self._mean_vector = weights.astype(np.float32) @ vectors.matrix
        return self._mean_vector

    def _compute_logits(self, hidden: Float32Array) -> Float64Array:
        return self.loss.compute_logits(self.outputs @ hidden)
