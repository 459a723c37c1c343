import tempfile

import numpy as np
import pytest

from natmal.errors import OutputError
from natmal.io.array_store import SpillableArrayStore


def test_put_spills_only_beyond_budget():
    first, second = np.arange(100), np.arange(100, 200)
    with SpillableArrayStore(first.nbytes) as store:
        resident, spilled = store.put(first), store.put(second)
        assert resident is first
        assert not isinstance(spilled, np.ndarray)
        assert spilled[3:6].tolist() == [103, 104, 105]
        del resident, first
        assert store.put(second) is second


def test_temporary_file_is_anonymous(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with SpillableArrayStore(0) as store:
        spilled = store.put(np.arange(100))
        assert list(tmp_path.iterdir()) == []
    with pytest.raises(ValueError, match="closed file"):
        spilled[:]


def test_full_disk_error_names_directory():
    resource = pytest.importorskip("resource")
    original_limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, original_limits[1]))
    try:
        with (
            pytest.raises(OutputError, match=r"temporary file in .*TMPDIR"),
            SpillableArrayStore(0) as store,
        ):
            store.put(np.zeros((1 << 20) + 100, np.uint8))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, original_limits)
