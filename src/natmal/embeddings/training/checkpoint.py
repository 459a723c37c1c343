"""The file from which an interrupted run resumes. docs/model-file.md specifies it."""

import errno
import hashlib
import json
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np

from natmal.embeddings.training.parameters import CheckpointParameters
from natmal.errors import InputError, NatmalWarning, OutputError, SettingError
from natmal.io import container, files
from natmal.io.binary_source import open_source
from natmal.parameters import convert_numpy_scalars, format_parameter_name
from natmal.text.tokenizer import TOKENIZER_VERSION
from natmal.utils.arrays import Float32Array, iter_row_blocks

KIND = "checkpoint"
VERSION = 1
FILE_NAME = "checkpoint.safetensors"

# These select where and how a run executes, so they may change when it resumes.
_RUNTIME_PARAMETERS = {"threads", "memory", "checkpoint", "checkpoint_every", "ray", "workers"}
# These may be paths. Their content is compared through the digests of the inputs.
_CONTENT_PARAMETERS = ("stop_words", "user_dictionary", "init")


@dataclass
class TrainingProgress:
    """The position of a run."""

    # For each epoch that has started, its summed loss and the weight to divide that by.
    epoch_loss_sums: list[list[float]] = field(default_factory=list)
    completed_steps: int = 0  # In the last of those epochs.
    completed_fraction: float = 0.0  # Of the whole run.


class CheckpointManager:
    """Reads and writes the checkpoint in `directory`, if it belongs to a run with `settings`.

    A setting that the file lacks did not exist when it was written, and is taken from
    `default_settings`. Every random choice follows from `entropy`, so a resumed run repeats them.
    """

    def __init__(
        self,
        directory: files.PathLike,
        settings: dict[str, Any],
        default_settings: dict[str, Any],
        interval_seconds: float,
    ) -> None:
        self._directory, self._path = directory, files.expand_user_path(directory) / FILE_NAME
        self._settings, self.interval_seconds = settings, interval_seconds
        self._inputs: dict[str, dict[str, str]] = {}
        self._stored: container.Container | None = None
        self._has_warned = False
        self.entropy: Any = np.random.SeedSequence(settings["seed"]).entropy
        self.progress, self.tokenizer_version = TrainingProgress(), TOKENIZER_VERSION
        if self._path.exists():
            self._validate_parameters(default_settings | self._load())

    def check_input(self, role: str, description: str, *parts: Any) -> None:
        """Raise `SettingError` if `parts`, arrays or JSON values, differ from the stored run's."""
        digest = _compute_digest(parts)
        self._inputs[role] = {"description": description, "sha256": digest}
        if self._stored is None:
            return
        with container.translate_parse_errors(str(self._path)):
            stored_input = self._stored.metadata["inputs"][role]
            stored_digest, stored_description = stored_input["sha256"], stored_input["description"]
        if stored_digest != digest:
            is_same_name = stored_description == description
            current = "which has changed since" if is_same_name else f"not {description}"
            raise self._create_mismatch_error(f"another {role}: {stored_description}, {current}")

    def restore(self, state: Mapping[str, Float32Array]) -> None:
        """Overwrite the arrays of `state` with the stored tensors, if there is a checkpoint."""
        stored, self._stored = self._stored, None  # A mapped file would keep its disk space.
        if stored is not None:
            with container.translate_parse_errors(str(self._path)):
                for name, array in state.items():
                    array[:] = stored.tensors[name].reshape(array.shape)

    def save(self, state: Mapping[str, Float32Array]) -> bool:
        """Write `state` and `progress`, and return whether that succeeded.

        A failure only warns, once: the run can still finish and write its output.
        """
        metadata = {
            "settings": self._settings,
            "inputs": self._inputs,
            "entropy": str(self.entropy),
            "tokenizer_version": self.tokenizer_version,
            "sums": self.progress.epoch_loss_sums,
            "done": self.progress.completed_steps,
            "share": self.progress.completed_fraction,
        }
        try:
            container.save(self._path, container.Container(KIND, VERSION, metadata, dict(state)))
        except OutputError as error:
            if not self._has_warned:
                message = f"No checkpoint was saved. {error} Training continues, and will retry."
                warnings.warn(message, NatmalWarning, stacklevel=2)
            self._has_warned = True
            return False
        return True

    def _load(self) -> dict[str, Any]:
        """Read the progress of the stored run, and return its settings."""
        with open_source(self._path) as source:
            self._stored = container.read(source, KIND, VERSION)
        with container.translate_parse_errors(str(self._path)):
            metadata = self._stored.metadata
            self.entropy = int(metadata["entropy"])
            self.tokenizer_version = int(metadata.get("tokenizer_version", 1))
            if self.tokenizer_version > TOKENIZER_VERSION:
                raise InputError(f"{self._path} was written by a newer natmal. Upgrade natmal.")
            self.progress = TrainingProgress(
                metadata["sums"], int(metadata["done"]), float(metadata["share"])
            )
            return dict(metadata["settings"])

    def _validate_parameters(self, stored: dict[str, Any]) -> None:
        names = [name for name, value in self._settings.items() if stored[name] != value]
        changes = [
            f"{format_parameter_name(name)} was {_format_value(stored[name])} and is "
            f"{_format_value(self._settings[name])}"
            for name in (["method"] if "method" in names else names)
        ]
        if changes:
            raise self._create_mismatch_error(f"other settings: {'; '.join(changes)}")

    def _create_mismatch_error(self, difference: str) -> SettingError:
        return SettingError(
            f"The checkpoint in {self._directory} is from a run with {difference}. To resume it, "
            "repeat the original command. To start again, delete it or name another directory."
        )


@contextmanager
def open_checkpoint(parameters: CheckpointParameters, method: str) -> Iterator[CheckpointManager]:
    """Create and lock the checkpoint directory. The lock is released however the process ends."""
    from filelock import FileLock, Timeout

    directory = parameters.checkpoint
    assert directory is not None
    path = files.expand_user_path(directory) / FILE_NAME
    lock = FileLock(path.with_name(".lock"))
    try:
        with ignore_full_disk(), files.translate_write_errors(directory):
            files.create_directory(directory)
            try:
                lock.acquire(blocking=False)
            except Timeout:
                raise OutputError(
                    f"Another run is using {directory}. Wait until it ends, or give this one its "
                    f"own {format_parameter_name('checkpoint')}."
                ) from None
            files.remove_temporary_files(path)
            files.check_output(path)
        values = {item.name: getattr(parameters, item.name) for item in fields(parameters)}
        defaults = {item.name: item.default for item in fields(parameters)}
        yield CheckpointManager(
            directory,
            _serialize_settings(values | {"method": method}),
            _serialize_settings(defaults | {"method": None}),
            parameters.checkpoint_every,
        )
    finally:
        lock.release()


@contextmanager
def ignore_full_disk() -> Iterator[None]:
    """Suppress an `OutputError` from a full disk, which the first checkpoint will warn about."""
    try:
        yield
    except OutputError as error:
        if getattr(error.__cause__, "errno", None) not in (errno.ENOSPC, errno.EDQUOT):
            raise


def _serialize_settings(values: Mapping[str, Any]) -> dict[str, Any]:
    """Convert parameters to JSON values, with one form for equivalent spellings."""
    settings = {
        name: value
        for name, value in convert_numpy_scalars(values).items()
        if name not in _RUNTIME_PARAMETERS
    }
    settings |= {name: values.get(name) is not None for name in _CONTENT_PARAMETERS}
    settings |= {name: bool(values[name]) for name in ("fixed_window", "cbow") if name in values}
    if callable(values["tokenizer"]):
        settings["tokenizer"] = "a function"
    if values["pos"] and not isinstance(values["pos"], str):
        settings["pos"] = ",".join(values["pos"])
    if isinstance(columns := values["text_column"], list | tuple):
        settings["text_column"] = columns[0] if len(columns) == 1 else list(columns)
    return settings


def _format_value(value: object) -> str:
    return "not set" if value is None or value is False else "on" if value is True else str(value)


def _compute_digest(parts: tuple[Any, ...]) -> str:
    digest = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            for block in iter_row_blocks(part.shape):
                digest.update(np.ascontiguousarray(part[block]).data)
        else:
            digest.update(json.dumps(part).encode())
    return digest.hexdigest()
