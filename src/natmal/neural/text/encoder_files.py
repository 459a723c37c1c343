"""The files of a Hugging Face model, in a local directory or at one commit of a hub repository."""

import json
import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from huggingface_hub import hf_hub_download, try_to_load_from_cache
from huggingface_hub.errors import LocalEntryNotFoundError, RemoteEntryNotFoundError

from natmal.io.files import PathLike, expand_user_path

_HUB_REFERENCE = re.compile(r"(?:hf:)?(?P<repository>\w[\w.-]*(/\w[\w.-]*)?)(@(?P<revision>\S+))?")
_WEIGHTS_FILE = "model.safetensors"
_SHARD_INDEX_FILE = "model.safetensors.index.json"


class _UncachedFileError(ValueError):
    def __init__(self, filename: str) -> None:
        super().__init__(
            f"{filename} is not in the Hugging Face cache, and the hub is unreachable or "
            "HF_HUB_OFFLINE is set. Run once with network access to complete the download"
        )


@dataclass(frozen=True)
class EncoderFiles:
    """A model directory if `commit` is None, and otherwise a hub repository at that commit."""

    location: str
    commit: str | None = None

    @classmethod
    def from_base(cls, base: PathLike) -> Self:
        """Resolve a directory or `[hf:]OWNER/NAME[@REVISION]`. A directory has priority."""
        if (directory := expand_user_path(base)).is_dir():
            return cls(str(directory))
        if not (match := _HUB_REFERENCE.fullmatch(os.fspath(base))):
            raise ValueError("there is no such directory, and it is not OWNER/NAME[@REVISION]")
        config_path = _download_file(match["repository"], "config.json", match["revision"])
        if config_path is None:
            raise ValueError("it has no config.json")
        return cls(match["repository"], config_path.parent.name)  # snapshots/COMMIT/config.json

    @property
    def name(self) -> str:
        """The name to store in a model file, which contains no path of this machine."""
        if self.commit is None:
            return Path(self.location).resolve().name
        return f"{self.location}@{self.commit}"

    def find_file(self, filename: str) -> Path | None:
        """Return the local path of a file, or None if the model does not have it."""
        if self.commit is not None:
            return _download_file(self.location, filename, self.commit)
        path = Path(self.location, filename)
        return path if path.is_file() else None

    def require_file(self, filename: str) -> Path:
        """Return the local path of a file, or raise `ValueError`."""
        if (path := self.find_file(filename)) is None:
            raise ValueError(f"it has no {filename}")
        return path

    def list_weight_files(self) -> list[Path]:
        """Return the single safetensors file, or all shards of a sharded model."""
        try:
            if weights_path := self.find_file(_WEIGHTS_FILE):
                return [weights_path]
        except _UncachedFileError:
            if not isinstance(
                try_to_load_from_cache(self.location, _SHARD_INDEX_FILE, revision=self.commit), str
            ):
                raise
        if (index_path := self.find_file(_SHARD_INDEX_FILE)) is None:
            raise ValueError(
                f"it has neither {_WEIGHTS_FILE} nor {_SHARD_INDEX_FILE}, and natmal does not "
                "load pickled weights, which can run code"
            )
        shard_names = sorted(set(json.loads(index_path.read_bytes())["weight_map"].values()))
        for shard_name in shard_names:
            if Path(shard_name).name != shard_name:
                raise ValueError(f"its shard {shard_name!r} is not a plain file name")
        return list(map(self.require_file, shard_names))


def _download_file(repository: str, filename: str, revision: str | None) -> Path | None:
    try:
        return Path(hf_hub_download(repository, filename, revision=revision))
    except RemoteEntryNotFoundError:
        return None
    except LocalEntryNotFoundError as error:
        # The cache also records files that an earlier request found to be absent from the hub.
        if try_to_load_from_cache(repository, filename, revision=revision) is None:
            raise _UncachedFileError(filename) from error
        return None
