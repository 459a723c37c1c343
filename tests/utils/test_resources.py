import os

import psutil
import pytest

from natmal.utils import resources

# Each layout has the content of /proc/self/cgroup, and a template of /proc/self/mountinfo.
V2_MOUNT = "30 23 0:26 / {root} rw,nosuid shared:4 - cgroup2 cgroup2 rw,nsdelegate"
V1_MOUNTS = """22 1 8:1 / / rw - ext4 /dev/sda1 rw
31 23 0:27 / {root}/cpuset rw - cgroup cgroup rw,cpuset
32 23 0:28 / {root}/cpu,cpuacct rw shared:5 - cgroup cgroup rw,cpu,cpuacct
33 23 0:29 / {root}/memory rw - cgroup cgroup rw,memory"""
V1_CGROUPS = "4:memory:/slurm/job/step\n3:cpu,cpuacct:/slurm/job\n2:cpuset:/other\n0::/"
V2_CONTAINER = ("0::/", V2_MOUNT)
V2_NESTED = ("0::/slurm/job/step", V2_MOUNT)
V2_OUTSIDE_NAMESPACE = ("0::/../other", V2_MOUNT)
V1_NESTED = (V1_CGROUPS, V1_MOUNTS)
V1_CONTAINER = (V1_CGROUPS, V1_MOUNTS.replace(" / {root}", " /slurm/job {root}"))


@pytest.fixture
def create_cgroups(tmp_path, monkeypatch):
    monkeypatch.setattr(resources, "_PROCESS_DIRECTORY", tmp_path)
    monkeypatch.setattr(os, "process_cpu_count", lambda: 8)
    root = tmp_path / "cgroup root"

    def write_files(layout, files):
        cgroups, mounts = layout
        (tmp_path / "cgroup").write_text(cgroups + "\n")
        escaped_root = str(root).replace(" ", r"\040")
        (tmp_path / "mountinfo").write_text(mounts.format(root=escaped_root) + "\n")
        for name, content in files.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_text(content + "\n")

    return write_files


def create_v1_quota(directory, quota):
    prefix = f"cpu,cpuacct/{directory}/cpu.cfs"
    return {f"{prefix}_quota_us": quota, f"{prefix}_period_us": "100000"}


@pytest.mark.parametrize(
    ("layout", "files", "expected_count"),
    [
        (V2_CONTAINER, {}, 8),
        (V2_CONTAINER, {"cpu.max": "max 100000"}, 8),
        (V2_CONTAINER, {"cpu.max": "250000 100000"}, 3),
        (V2_CONTAINER, {"cpu.max": "3200000 100000"}, 8),
        (V2_NESTED, {"slurm/job/step/cpu.max": "400000 100000"}, 4),
        (V2_NESTED, {"slurm/job/step/cpu.max": "400000 100000", "slurm/cpu.max": "2000 1000"}, 2),
        (V2_NESTED, {"slurm/other/cpu.max": "100000 100000"}, 8),
        (V2_OUTSIDE_NAMESPACE, {"cpu.max": "200000 100000", "../other/cpu.max": "1000 1000"}, 2),
        (V1_CONTAINER, create_v1_quota(".", "-1"), 8),
        (V1_CONTAINER, create_v1_quota(".", "50000"), 1),
        (V1_NESTED, create_v1_quota("slurm/job", "-1") | create_v1_quota("slurm", "300000"), 3),
        (V1_NESTED, create_v1_quota("other", "100000"), 8),
    ],
)
def test_resolve_thread_count_applies_smallest_quota(create_cgroups, layout, files, expected_count):
    create_cgroups(layout, files)
    assert resources.resolve_thread_count(-1) == expected_count
    assert resources.resolve_thread_count(5) == 5


@pytest.mark.parametrize(
    ("layout", "files"),
    [
        (V2_CONTAINER, {"memory.max": "1000000"}),
        (V2_NESTED, {"slurm/job/step/memory.max": "max", "slurm/job/memory.max": "1000000"}),
        (V2_NESTED, {"slurm/job/memory.max": "2000000", "slurm/memory.high": "1000000"}),
        (V1_CONTAINER, {"memory/memory.limit_in_bytes": "1000000"}),
        (V1_CONTAINER, {"memory/step/memory.limit_in_bytes": "1000000"}),
        (V1_CONTAINER, {"memory/memory.stat": "rss 5\nhierarchical_memory_limit 1000000"}),
        (
            V1_NESTED,
            {
                "memory/slurm/job/step/memory.limit_in_bytes": "9223372036854771712",
                "memory/slurm/job/memory.limit_in_bytes": "1000000",
                "memory/other/memory.limit_in_bytes": "5",
            },
        ),
    ],
)
def test_get_memory_limit_applies_smallest_limit(create_cgroups, layout, files):
    create_cgroups(layout, files)
    assert resources.get_memory_limit() == 1_000_000


@pytest.mark.usefixtures("create_cgroups")
def test_limits_default_to_host_without_proc_file_system():
    assert resources.count_usable_cores() == 8
    assert resources.get_memory_limit() == psutil.virtual_memory().total
