"""Results of a benchmark: Markdown tables on standard output, and the same data as JSON."""

import argparse
import json
import os
import platform
import re
import sys
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

RESULTS_DIRECTORY = Path(__file__).parent / "results"


def add_json_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--json",
        type=Path,
        metavar="FILE",
        default=RESULTS_DIRECTORY / f"{Path(sys.argv[0]).stem}.json",
        help="the JSON results file (default: %(default)s)",
    )


def get_cpu_name() -> str:
    fields = dict(re.findall(r"^(.+?)\s*: (.*)$", Path("/proc/cpuinfo").read_text(), re.MULTILINE))
    flags = fields.get("flags", "")
    simd = "AVX-512" if "avx512f" in flags else "AVX2" if "avx2" in flags else "no AVX2"
    return f"{fields.get('model name')} (family {fields.get('cpu family')}, {simd})"


def get_versions() -> dict[str, str]:
    """Return the versions of Python and of every installed distribution."""
    # Imported here because timed child processes also import this module.
    from importlib.metadata import distributions

    versions = sorted((package.name.lower(), package.version) for package in distributions())
    return {"python": platform.python_version(), **dict(versions)}


def round_significant(number: float, digit_count: int) -> str:
    return f"{float(f'{number:.{digit_count}g}'):,g}"


class Report:
    """Prints tables, and rewrites the JSON file after each so that a failed run keeps them."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._results: dict[str, Any] = {
            "command": sys.argv,
            "started": datetime.now(UTC).isoformat(timespec="seconds"),
            "cpu": get_cpu_name(),
            "cpu_count": os.process_cpu_count(),
            "versions": get_versions(),
            "tables": [],
            "runs": [],
        }
        path.parent.mkdir(parents=True, exist_ok=True)

    def add_run(self, **measurements: object) -> None:
        """Record the unrounded measurements of one run."""
        self._results["runs"].append(measurements)

    def print_table(
        self, title: str, header: Sequence[str], rows: Iterable[Sequence[object]]
    ) -> None:
        """Print each row as soon as `rows` yields it."""

        def print_row(row: Sequence[object]) -> Sequence[object]:
            print("| " + " | ".join(map(str, row)) + " |", flush=True)
            return row

        print(f"\n{title}, on {self._results['cpu']}\n")
        print_row(header)
        print_row(["---"] * len(header))
        table = {"title": title, "header": header, "rows": [print_row(row) for row in rows]}
        self._results["tables"].append(table)
        text = json.dumps(self._results, indent=1, ensure_ascii=False, default=str)
        temporary_path = self._path.with_name(f"{self._path.name}.tmp")
        temporary_path.write_text(text + "\n", encoding="utf-8")
        temporary_path.replace(self._path)
