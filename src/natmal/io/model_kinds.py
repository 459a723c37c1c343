"""The kinds of model that natmal stores in its container format."""

from typing import NamedTuple


class ModelKind(NamedTuple):
    """Information about a kind of model file that is available without importing the model.

    Attributes
    ----------
    usage : str
        The command or flag, and the Python call, that open a file of this kind.
    summary_fields : tuple of str
        The metadata fields that `natmal info` prints. It loads vectors instead.
    """

    usage: str
    summary_fields: tuple[str, ...]


MODEL_KINDS = {
    "vectors": ModelKind("`natmal similar` or Vectors.load", ()),
    "classifier": ModelKind(
        "`natmal classify` or Classifier.load", ("classes", "class_rows", "settings")
    ),
    "autoencoder": ModelKind(
        "`natmal autoencoder` or Autoencoder.load",
        ("items", "shape", "columns", "classes", "variance_kept", "settings"),
    ),
    "checkpoint": ModelKind(
        "`natmal train --checkpoint DIRECTORY` or checkpoint=DIRECTORY", ("share", "settings")
    ),
}
