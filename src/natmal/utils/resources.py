"""The CPU cores and memory available to this process, including cgroup limits.

Containers, Slurm and systemd can set a limit on the cgroup of the process or on any ancestor, in
cgroup v1 or v2. The smallest limit applies.
"""

import math
import os
import re
from functools import cache
from pathlib import Path, PurePosixPath

_PROCESS_DIRECTORY = Path("/proc/self")
# The first two are cgroup v2. Above memory.high, the kernel throttles the process.
_MEMORY_LIMIT_FILES = ("memory.max", "memory.high", "memory.limit_in_bytes")
# In cgroup v1, this field of memory.stat includes the ancestors that a container cannot see.
_HIERARCHICAL_LIMIT = re.compile(r"^hierarchical_memory_limit (\d+)", re.MULTILINE)


def count_usable_cores() -> int:
    """Return the number of cores that the CPU affinity and the cgroup quotas allow."""
    return min([os.process_cpu_count() or 1, *_read_core_limits(_PROCESS_DIRECTORY)])


def resolve_thread_count(threads: int) -> int:
    """Return the thread count for a `threads` parameter, where -1 selects all usable cores."""
    return count_usable_cores() if threads == -1 else threads


def get_memory_limit() -> int:
    """Return the minimum of the installed memory and the cgroup memory limits, in bytes."""
    import psutil

    limits: list[int] = [psutil.virtual_memory().total]
    for directory in _find_cgroup_directories(_PROCESS_DIRECTORY, "memory"):
        limits += _read_integers(directory, *_MEMORY_LIMIT_FILES)
        limits += map(int, _HIERARCHICAL_LIMIT.findall(_read_text(directory / "memory.stat")))
    return min(limits)


@cache  # Reading these files takes longer than classifying a short text.
def _read_core_limits(process_directory: Path) -> list[int]:
    limits = []
    for directory in _find_cgroup_directories(process_directory, "cpu"):
        match _read_integers(directory, "cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us"):
            case [quota, period]:
                limits.append(math.ceil(quota / period))
    return limits


@cache
def _find_cgroup_directories(process_directory: Path, controller: str) -> list[Path]:
    """Return the directories of the process's cgroups for `controller`, and of their ancestors.

    cgroups(7) and proc_pid_mountinfo(5) describe the two files that this reads.
    """
    cgroup_paths = {}  # The key is the file system type.
    for line in _read_text(process_directory / "cgroup").splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            cgroup_paths["cgroup" if controllers else "cgroup2"] = PurePosixPath(path)

    directories = []
    for line in _read_text(process_directory / "mountinfo").split("\n"):
        if " - cgroup" not in line:
            continue
        fields = line.split(" ")
        file_system, _, options = fields[-3:]
        has_controller = file_system == "cgroup2" or controller in options.split(",")
        if has_controller and (cgroup_path := cgroup_paths.get(file_system)):
            mount_root, mount_point = map(_unescape_mount_path, fields[3:5])
            # A container mounts a subtree of the hierarchy, which may exclude `cgroup_path`.
            subpath = PurePosixPath()
            if cgroup_path.is_relative_to(mount_root) and ".." not in cgroup_path.parts:
                subpath = cgroup_path.relative_to(mount_root)
            directories += [Path(mount_point, path) for path in (subpath, *subpath.parents)]
    return directories


def _unescape_mount_path(path: str) -> str:
    return re.sub(r"\\([0-7]{3})", lambda match: chr(int(match[1], 8)), path)


def _read_integers(directory: Path, *names: str) -> list[int]:
    """Return the integers in the named files. "max" and -1 mean no limit, and are skipped."""
    fields = [field for name in names for field in _read_text(directory / name).split()]
    return [int(field) for field in fields if field.isdigit()]


def _read_text(path: Path) -> str:
    """Return the content of a file, or "" if it is missing or unreadable."""
    try:
        return os.fsdecode(path.read_bytes())
    except OSError:
        return ""
