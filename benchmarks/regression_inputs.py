"""Synthetic inputs of regression.py. They are seeded, and generated without natmal."""

import csv
import json
from pathlib import Path
from string import ascii_lowercase

import numpy as np

WORDS_PER_TEXT = 20
CLASS_COUNT = 4
HANGUL_SYLLABLES = "가나다라마바사아자차카타파하는을이에서도로영화한국말"


def generate_texts(text_count: int, vocabulary_size: int) -> list[str]:
    """Return sentences of Zipf-distributed words, a fifth of them in Hangul.

    A quarter of the words of text `i` are specific to class `i % CLASS_COUNT`.
    """
    rng = np.random.default_rng(0)
    alphabets = [list(ascii_lowercase)] * 4 + [list(HANGUL_SYLLABLES)]
    words = np.array(
        ["".join(rng.choice(alphabets[rank % 5], 3 + rank % 6)) for rank in range(vocabulary_size)]
    )
    weights = 1 / np.arange(2, vocabulary_size + 2)
    ranks = rng.choice(vocabulary_size, (text_count, WORDS_PER_TEXT), p=weights / weights.sum())
    classes = np.arange(text_count)[:, None] % CLASS_COUNT
    ranks[:, ::4] += classes - ranks[:, ::4] % CLASS_COUNT
    return [
        f"{' '.join(row[:8]).capitalize()}, {' '.join(row[8:])}." for row in words[ranks].tolist()
    ]


def write_lines(path: Path, lines: list[str]) -> None:
    path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")


def write_table(path: Path, texts: list[str]) -> None:
    """Write the columns id, text and label in the format that the suffix of `path` names."""
    header = ["id", "text", "label"]
    rows = [[index, text, f"class{index % CLASS_COUNT}"] for index, text in enumerate(texts)]
    if path.suffix == ".jsonl":
        records = (dict(zip(header, row, strict=True)) for row in rows)
        write_lines(path, [json.dumps(record, ensure_ascii=False) for record in records])
    elif path.suffix == ".xlsx":
        from openpyxl import Workbook

        workbook = Workbook(write_only=True)
        sheet = workbook.create_sheet()
        for row in [header, *rows]:
            sheet.append(row)
        workbook.save(path)
    else:
        with path.open("w", encoding="utf-8", newline="") as file:
            delimiter = "\t" if path.suffix == ".tsv" else ","
            csv.writer(file, delimiter=delimiter, lineterminator="\n").writerows([header, *rows])


def write_inputs(directory: Path, scale: float) -> None:
    """Write every input file. `scale` multiplies the sizes of the timed inputs."""

    def scale_count(count: int) -> int:
        return max(200, round(count * scale))

    texts = generate_texts(scale_count(100_000), vocabulary_size=20_000)
    write_lines(directory / "large.txt", texts)
    for suffix in ("csv", "tsv", "jsonl"):
        write_table(directory / f"large.{suffix}", texts)
    write_table(directory / "medium.xlsx", texts[: scale_count(20_000)])
    write_table(directory / "medium.tsv", texts[: scale_count(10_000)])
    write_lines(directory / "medium.txt", texts[: scale_count(10_000)])
    write_table(directory / "small.tsv", texts[: scale_count(300)])
    (directory / "documents").mkdir()
    for index, text in enumerate(texts[: scale_count(5_000)]):
        write_lines(directory / "documents" / f"{index:06}.txt", [text])

    rng = np.random.default_rng(0)
    np.save(directory / "matrix.npy", rng.standard_normal((scale_count(50_000), 100), np.float32))
    np.save(
        directory / "images.npy", rng.integers(256, size=(scale_count(200), 28, 28), dtype="u1")
    )

    # The inputs of the seeded runs do not depend on `scale`, so their hashes do not either.
    texts = generate_texts(2_000, vocabulary_size=600)
    write_lines(directory / "seeded.txt", texts)
    write_table(directory / "seeded.tsv", texts[:200])
