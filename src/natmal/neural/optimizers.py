"""An optimizer for embeddings whose cost per step is independent of the vocabulary size."""

from typing import Any

import torch
from torch import Tensor


class RowAdagrad(torch.optim.Optimizer):
    """Adagrad with one accumulator per row, for sparse gradients."""

    def __init__(self, embedding: Tensor, lr: float) -> None:
        super().__init__([embedding], {"lr": lr})
        self._embedding, self._accumulators = embedding, embedding.new_zeros(len(embedding))

    def step(self, closure: Any = None) -> Any:
        assert self._embedding.grad is not None
        gradient = self._embedding.grad.coalesce()
        row_indices, values = gradient.indices()[0], gradient.values()
        accumulators = self._accumulators[row_indices] + values.square().mean(dim=1)
        self._accumulators[row_indices] = accumulators
        updates = values * (-self.param_groups[0]["lr"] / (accumulators.sqrt() + 1e-8))[:, None]
        self._embedding.detach().index_add_(0, row_indices, updates)
