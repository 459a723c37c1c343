"""Hugging Face encoders, loaded as data only: no remote code runs and nothing is unpickled."""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple

import tokenizers
import torch
import transformers
from safetensors.torch import load_file
from torch import nn
from transformers.initialization import no_init_weights
from transformers.utils import logging

from natmal.errors import InputError
from natmal.io.files import PathLike
from natmal.neural.text.encoder_files import EncoderFiles
from natmal.parameters import format_parameter_name

# In these architectures, masked padding cannot affect a token. The tests verify each one.
SUPPORTED_MODEL_TYPES = (
    "albert",
    "bert",
    "camembert",
    "distilbert",
    "electra",
    "modernbert",
    "mpnet",
    "roberta",
    "xlm-roberta",
)
_MAX_LAYER_COUNT = 64  # every layer is built before the weights can be checked against it
_LAYER_COUNT_FIELDS = ("num_hidden_layers", "n_layers", "num_hidden_groups", "inner_group_num")
_EXCLUDED_FIELDS = (
    "auto_map",
    "quantization_config",
    "transformers_weights",
    "return_dict",
    "num_labels",
)


class LoadedEncoder(NamedTuple):
    """An encoder with its pretrained weights."""

    encoder: nn.Module
    config: dict[str, Any]
    tokenizer: tokenizers.Tokenizer
    name: str  # OWNER/NAME@COMMIT, or the name of the directory


def load_encoder(base: PathLike) -> LoadedEncoder:
    """Load the encoder in a directory or at `OWNER/NAME[@REVISION]` on the hub."""
    with _suppress_transformers_logging(), _translate_load_errors(base):
        files = EncoderFiles.from_base(base)
        fields = json.loads(files.require_file("config.json").read_bytes())
        config, state_dict = _create_config(fields), dict[str, torch.Tensor]()
        for path in files.list_weight_files():
            state_dict |= load_file(path)
        # With an explicit state dict, Transformers opens no other weight file.
        encoder, loading_info = transformers.MODEL_MAPPING[type(config)].from_pretrained(
            None,
            config=config,
            state_dict=state_dict,
            dtype=torch.float32,
            output_loading_info=True,
        )
        if missing_keys := [key for key in loading_info["missing_keys"] if "pooler" not in key]:
            raise ValueError(f"its weights lack {min(missing_keys)}")
        tokenizer = _load_tokenizer(files, config)
        return LoadedEncoder(_remove_pooler(encoder), _filter_fields(fields), tokenizer, files.name)


def create_encoder(fields: Mapping[str, Any]) -> nn.Module:
    """Return an encoder with uninitialized weights, from the fields of its config.json."""
    with _suppress_transformers_logging(), no_init_weights():
        config = _create_config(fields)
        return _remove_pooler(transformers.MODEL_MAPPING[type(config)](config))


def _load_tokenizer(files: EncoderFiles, config: Any) -> tokenizers.Tokenizer:
    # Offline, Transformers would silently use defaults, such as lowercasing, if this is not cached.
    files.find_file("tokenizer_config.json")
    tokenizer = transformers.AutoTokenizer.from_pretrained(
        files.location, revision=files.commit, config=config, trust_remote_code=False
    )
    if not hasattr(tokenizer, "backend_tokenizer"):
        raise ValueError("its tokenizer is Python code, which a model file cannot store")
    if len(tokenizer) <= len(tokenizer.all_special_ids):
        files.find_file("tokenizer.json")  # raises if the cause is an incomplete cache
        raise ValueError("its tokenizer is missing")
    if len(tokenizer) > config.vocab_size:
        raise ValueError(
            f"its tokenizer has {len(tokenizer):,} tokens, but vocab_size is {config.vocab_size:,}"
        )
    backend_tokenizer: tokenizers.Tokenizer = tokenizer.backend_tokenizer
    return backend_tokenizer


def _create_config(fields: Mapping[str, Any]) -> Any:
    if (model_type := fields.get("model_type")) not in SUPPORTED_MODEL_TYPES:
        raise ValueError(
            f"its model_type is {model_type!r}, expected one of {', '.join(SUPPORTED_MODEL_TYPES)}"
        )
    if any(fields.get(name, 0) > _MAX_LAYER_COUNT for name in _LAYER_COUNT_FIELDS):
        raise ValueError(f"it has over {_MAX_LAYER_COUNT} layers")
    # On a CPU, a bfloat16 training step takes five times as long with fused attention.
    return transformers.AutoConfig.for_model(**_filter_fields(fields), attn_implementation="eager")


def _filter_fields(fields: Mapping[str, Any]) -> dict[str, Any]:
    """Remove the fields that name code to load, size a head, or change the return type."""
    return {
        key: value
        for key, value in fields.items()
        if key not in _EXCLUDED_FIELDS
        and not key.startswith("_")
        and not key.endswith(("implementation", "dtype"))
    }


def _remove_pooler(encoder: nn.Module) -> nn.Module:
    if hasattr(encoder, "pooler"):
        encoder.pooler = None  # type: ignore[assignment]
    return encoder


@contextmanager
def _translate_load_errors(base: PathLike) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # the hub client and the tokenizers raise many exception types
        cause = " ".join(str(error).split()).rstrip(".")
        raise InputError(
            f"Cannot use {base} as the {format_parameter_name('base')}: {cause}."
        ) from error


@contextmanager
def _suppress_transformers_logging() -> Iterator[None]:
    """Hide the report that lists every weight of the unused pretraining head."""
    verbosity, had_progress_bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    if not os.isatty(2):
        logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if had_progress_bars and not logging.is_progress_bar_enabled():
            logging.enable_progress_bar()
