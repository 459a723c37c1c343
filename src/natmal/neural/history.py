"""The loss history of a training run."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self


@dataclass
class History:
    """The losses of each completed epoch."""

    losses: list[float] = field(default_factory=list)
    validation_losses: list[float] = field(default_factory=list)  # empty without held-out rows
    best_epoch: int = 0  # the epoch whose weights were kept, counted from 1

    def to_dict(self) -> dict[str, Any]:
        """Return the `history` field of a model file."""
        return {
            "losses": self.losses,
            "validation_losses": self.validation_losses,
            "best_epoch": self.best_epoch,
        }

    @classmethod
    def from_dict(cls, fields: Mapping[str, Any]) -> Self:
        """Read the `history` field of a model file, ignoring unknown keys."""
        return cls(fields["losses"], fields["validation_losses"], fields["best_epoch"])
