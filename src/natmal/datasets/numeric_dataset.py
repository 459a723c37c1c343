"""Images or numeric rows as they were read, before preprocessing."""

from dataclasses import dataclass, field

from natmal.datasets.numeric_options import TableLayout
from natmal.utils.arrays import Array

type Shape = tuple[int, ...]  # of one sample: (columns,) or (height, width, channels)


@dataclass
class NumericDataset:
    """Samples along the first axis of `values`, with their optional ids and labels."""

    source: str  # the name in messages
    values: Array
    ids: list[str] | None = None
    labels: list[str] | None = None  # "" for an unlabeled sample
    layout: TableLayout = field(default_factory=TableLayout)
    is_from_image_files: bool = False  # then values are in [0, 255], whatever a model's range is

    def __len__(self) -> int:
        return len(self.values)

    def get_id(self, index: int) -> str:
        """Return the id of a sample, or its index if the samples have no ids."""
        return self.ids[index] if self.ids else str(index)
