"""The trained form of Naive Bayes and of the linear model: one weight per n-gram and class."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import islice, pairwise
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike

from natmal.errors import TrainingError
from natmal.features.attribution import Reason
from natmal.features.extractor import FEATURE_KINDS, FeatureExtractor
from natmal.features.ngram_vectorizer import NGramVectorizer, split_keys
from natmal.features.term_counts import CsrMatrix, stack_horizontally
from natmal.io.container import Container
from natmal.kernels.sparse_linear import KernelCsrMatrix, add_scores
from natmal.neural.history import History
from natmal.parameters import RuntimeParameters, format_parameter_name
from natmal.text.text_batch import TextBatch
from natmal.text.tokenizer import Tokenizer
from natmal.utils.arrays import Array, Float64Array, Int64Array
from natmal.utils.resources import get_memory_limit, resolve_thread_count

_PREDICTION_CHUNK_CHARACTERS = 1 << 22
_EXPLANATION_CHUNK_CHARACTERS = 1 << 18
_MIN_LOG_WEIGHT = -745.0  # replaces log(0) in explanations: no float64 has a smaller logarithm
_MAX_NGRAM_LENGTH = 64


@dataclass(frozen=True)
class SparseModel:
    """A model whose logits are `feature_values @ weights + bias`.

    The feature values are n-gram counts or, if `is_normalized`, binary indicators with each block
    scaled to unit L2 norm. With two classes, `weights` may have one column, and the weights of
    class 0 are then zero. With `weight_rows`, n-gram `i` uses the row `weights[weight_rows[i]]`.
    """

    features: FeatureExtractor
    is_normalized: bool
    weights: Array
    bias: Array
    weight_rows: Array | None = None

    @property
    def tokenizer(self) -> Tokenizer:
        return self.features.tokenizer

    @property
    def history(self) -> History:
        return History()

    def compute_logits(self, texts: TextBatch, runtime: RuntimeParameters) -> Float64Array:
        scores = np.zeros((len(texts), len(self.bias)))
        for chunk in texts.iter_slices(_PREDICTION_CHUNK_CHARACTERS):
            offset, row_indices = 0, np.arange(chunk.stop - chunk.start)
            for block in self._extract_blocks(texts.select_rows(chunk), runtime):
                columns = slice(offset, offset := offset + block.column_count)
                if self.weight_rows is None:
                    add_scores(
                        KernelCsrMatrix.from_matrix(block),
                        row_indices,
                        self.weights[columns],
                        scores[chunk],
                    )
                else:
                    remapped = block._replace(indices=self.weight_rows[columns].take(block.indices))
                    add_scores(
                        KernelCsrMatrix.from_matrix(remapped),
                        row_indices,
                        self.weights,
                        scores[chunk],
                    )
        return scores + self.bias

    def explain_predictions(
        self, texts: TextBatch, class_pairs: Int64Array, topn: int, runtime: RuntimeParameters
    ) -> list[list[Reason]]:
        reasons = []
        for chunk in texts.iter_slices(_EXPLANATION_CHUNK_CHARACTERS):
            matrix = stack_horizontally(self._extract_blocks(texts.select_rows(chunk), runtime))
            reasons += self._select_top_features(matrix, class_pairs[chunk], topn)
        return reasons

    def count_truncated_texts(self, texts: TextBatch) -> int:
        return 0

    def write_to_container(self, container: Container) -> None:
        blocks = self.features.blocks
        container.metadata |= {
            "tokenizer": self.tokenizer.to_dict(),
            "values": "unit" if self.is_normalized else "counts",
            "blocks": [
                {"kind": kind, "longest": block.max_length} for kind, block in blocks.items()
            ],
        }
        container.tensors |= {"weights": self.weights, "bias": self.bias}
        if self.weight_rows is not None:
            container.version, container.tensors["weight_rows"] = 2, self.weight_rows
        for kind, block in blocks.items():
            container.add_packed_strings(f"{kind}.symbols", block.symbol_table.pack_names())
            container.tensors[f"{kind}.ngrams"] = block.keys

    @classmethod
    def from_container(cls, container: Container, class_count: int) -> Self:
        metadata, tensors = container.metadata, container.tensors
        weights, bias, weight_rows = tensors["weights"], tensors["bias"], tensors.get("weight_rows")
        blocks = {entry["kind"]: _load_block(container, entry) for entry in metadata["blocks"]}
        row_count = sum(block.column_count for block in blocks.values())
        if weight_rows is not None:
            has_valid_layout = weight_rows.dtype == np.int32 and weight_rows.shape == (row_count,)
            if not (has_valid_layout and weight_rows.view(np.uint32).max() < len(weights)):
                raise ValueError("the weight_rows tensor does not match the n-grams and weights")
            row_count = len(weights)
        valid_shapes = [(row_count, class_count), (row_count, 1)][: 1 + (class_count == 2)]
        if weights.shape not in valid_shapes or bias.shape != (class_count,):
            raise ValueError(
                f"weights of shape {weights.shape} and bias of shape {bias.shape} do not match "
                f"{row_count} features and {class_count} classes"
            )
        if not (weights.max() < np.inf and np.isfinite(bias).all()):
            raise ValueError("the weights or the bias contain NaN or infinity")
        features = FeatureExtractor(Tokenizer.from_dict(metadata["tokenizer"]), blocks)
        is_normalized = {"unit": True, "counts": False}[metadata["values"]]
        return cls(features, is_normalized, weights, bias, weight_rows)

    def _extract_blocks(self, texts: TextBatch, runtime: RuntimeParameters) -> list[CsrMatrix]:
        blocks = self.features.transform(texts, resolve_thread_count(runtime.threads))
        return (
            [block.binarize_and_normalize() for block in blocks] if self.is_normalized else blocks
        )

    def _select_top_features(
        self, matrix: CsrMatrix, class_pairs: Int64Array, topn: int
    ) -> list[list[Reason]]:
        predicted_weights, runner_up_weights = (
            self._get_weights(matrix.indices, np.repeat(class_indices, np.diff(matrix.indptr)))
            for class_indices in class_pairs.T
        )
        contributions = matrix.data * (predicted_weights - runner_up_weights)
        positive_entries = np.flatnonzero(contributions > 0)
        sort_keys = -contributions[positive_entries]
        top_indices = [
            start + sort_keys[start:end].argsort(kind="stable")[:topn]
            for start, end in pairwise(positive_entries.searchsorted(matrix.indptr).tolist())
        ]
        entries = positive_entries[np.concatenate(top_indices)]
        names = self._format_feature_names(matrix.indices[entries])
        reasons = map(Reason, names, contributions[entries].tolist(), strict=True)
        return [list(islice(reasons, len(indices))) for indices in top_indices]

    def _get_weights(self, columns: Array, class_indices: Array) -> Array:
        row_indices = columns if self.weight_rows is None else self.weight_rows[columns]
        if self.weights.shape[1] == 1:
            return np.where(class_indices == 1, self.weights[row_indices, 0], 0)
        weights: Array = np.maximum(self.weights[row_indices, class_indices], _MIN_LOG_WEIGHT)
        return weights

    def _format_feature_names(self, columns: Array) -> list[str]:
        names, offset = np.empty(len(columns), object), 0
        for kind, block in self.features.blocks.items():
            block_mask = (columns >= offset) & (columns < offset + block.column_count)
            ngrams = block.get_feature_names(columns[block_mask] - offset)
            names[block_mask] = list(map(FEATURE_KINDS[kind].name_format.format, ngrams))
            offset += block.column_count
        return list(names)


def allocate_weights(feature_count: int, class_count: int, dtype: DTypeLike) -> Array:
    """Return an uninitialized weight matrix, or raise `TrainingError` if it is too large."""
    byte_count = feature_count * class_count * np.dtype(dtype).itemsize
    if byte_count > 1 << 28 and byte_count > get_memory_limit() / 2:
        raise TrainingError(
            f"The weights of {feature_count:,} n-grams and {class_count:,} classes need "
            f"{byte_count / 1e9:,.1f} GB, over half of the available memory. Raise "
            f"{format_parameter_name('min_df')} to 2 or more."
        )
    return np.empty((feature_count, class_count), dtype)


def _load_block(container: Container, entry: Mapping[str, Any]) -> NGramVectorizer:
    kind, max_length = entry["kind"], entry["longest"]
    symbols, keys = container.strings[f"{kind}.symbols"], container.tensors[f"{kind}.ngrams"]
    alphabet = FEATURE_KINDS[kind].table_type.from_names(symbols)
    prefixes, last_symbols = (key_half.view(np.uint32) for key_half in split_keys(keys))
    node_ids = np.arange(len(symbols), len(symbols) + len(keys), dtype=np.uint32)
    if not (
        keys.dtype == np.uint64
        and keys.ndim == 1
        and len(alphabet) == len(symbols)
        and 1 <= max_length <= _MAX_NGRAM_LENGTH
        and ((prefixes < node_ids) & (last_symbols < len(symbols))).all()
    ):
        raise ValueError(f"the n-gram trie of block {kind!r} is invalid")
    return NGramVectorizer(alphabet, int(max_length), keys)
