"""`natmal info`: verify a model file and describe its content."""

import argparse
from collections.abc import Mapping
from typing import Any

from natmal.cli import vector_io
from natmal.cli.output import print_json, print_table
from natmal.io import container
from natmal.io.model_kinds import MODEL_KINDS
from natmal.vectors.formats import native, registry
from natmal.vectors.vectors import Vectors


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the arguments of the command."""
    parser.add_argument("model", metavar="MODEL", help="vectors of any format, or another model")
    vector_io.add_encoding_flag(parser)
    parser.add_argument("--json", action="store_true", help="print JSON")


def run(args: argparse.Namespace) -> None:
    """Verify the file, and print its properties."""
    kind, metadata = container.read_metadata(args.model)
    checksums = None
    if kind:
        checksums = "verified" if container.verify_file(args.model) else "metadata only"
    if kind in MODEL_KINDS and kind != native.KIND:
        # The model is not loaded, so that PyTorch is not required.
        fields = MODEL_KINDS[kind].summary_fields
        properties = {"kind": kind} | {name: metadata.get(name) or None for name in fields}
    else:
        properties = _describe_vectors(args.model, args.encoding)
    properties["checksums"] = checksums
    if args.json:
        print_json(properties)
    else:
        print_table(_format_rows(properties, ""), "<<")


def _describe_vectors(path: str, encoding: str) -> dict[str, Any]:
    format, data = registry.read_vectors(path, None, encoding)
    vectors = Vectors.from_data(data)
    vectors.check_finite()
    return {
        "kind": native.KIND,
        "format": format,
        "words": len(vectors),
        "dim": vectors.dim,
        "dtype": data.dtype,
        "tokens_kept": None if vectors.counts is None else int(vectors.counts.sum()),
        "tokenizer": vectors.tokenizer.kind,
        "first_words": list(vectors.words[:10]),
        "settings": vectors.settings,
    }


def _format_rows(properties: Mapping[str, Any], indent: str) -> list[list[str]]:
    rows = []
    for name, value in properties.items():
        if isinstance(value, dict):
            rows += [[indent + name, ""], *_format_rows(value, indent + "  ")] if value else []
        elif value is not None:
            rows.append([indent + name, _format_value(value)])
    return rows


def _format_value(value: object) -> str:
    if isinstance(value, list):
        return " ".join(map(_format_value, value))
    return f"{value:g}" if isinstance(value, float) else str(value)
