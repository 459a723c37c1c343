"""The `rnn`, `lstm`, `gru` and `transformer` models, whose layers are trained from scratch."""

import logging
from functools import partial
from typing import Self

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor
from torch.nn.functional import embedding, embedding_bag

from natmal.datasets.splits import Fold
from natmal.errors import InputError
from natmal.io.container import Container
from natmal.neural.device import configure_torch_runtime, resolve_device
from natmal.neural.history import History
from natmal.neural.optimizers import RowAdagrad
from natmal.neural.serialization import load_network, write_weights
from natmal.neural.text.base import EncodedTexts, NeuralClassifier
from natmal.neural.text.config import Architecture, SequenceConfig
from natmal.neural.text.embedding_vocabulary import (
    EmbeddingVocabulary,
    TokenizedTexts,
    select_vocabulary,
)
from natmal.neural.text.layers import KEY_MAP, SequenceNetwork
from natmal.neural.text.training import (
    ScheduleDefaults,
    create_validation_fold,
    fit_classifier,
    has_native_bfloat16,
)
from natmal.parameters import format_parameter_name
from natmal.text.text_batch import TextBatch
from natmal.text.tokenizer import Tokenizer
from natmal.utils.arrays import Float32Array, Float64Array, Int64Array
from natmal.vectors.storage.key_index import TokenIndex
from natmal.vectors.vectors import Vectors

_SCHEDULE_DEFAULTS = ScheduleDefaults(max_batch_size=128, step_count=800, min_epoch_count=3)
_MAX_EXTRA_WORD_COUNT = 100_000  # pretrained vectors that are kept for words unseen in training
_RANDOM_EMBEDDING_STD = 0.2
_PRETRAINED_EMBEDDING_RMS = 0.5  # pretrained vectors are scaled to this root mean square
_EMBEDDING_LEARNING_RATE = 0.05

_logger = logging.getLogger(__name__)


class SequenceClassifier(NeuralClassifier):
    """A recurrent or Transformer encoder over word and character n-gram embeddings."""

    network: SequenceNetwork
    tokenizer: Tokenizer

    def __init__(
        self,
        tokenizer: Tokenizer,
        vocabulary: EmbeddingVocabulary,
        network: SequenceNetwork,
        max_length: int,
    ) -> None:
        self.tokenizer, self.vocabulary, self.network = tokenizer, vocabulary, network
        self.class_count, self.max_length = network.output.out_features, max_length

    def encode_texts(self, texts: TextBatch) -> EncodedTexts:
        token_lists = self.tokenizer.tokenize(texts.items)
        return self.encode_tokens(TokenizedTexts.from_token_lists(token_lists, self.max_length))

    def encode_tokens(self, tokenized: TokenizedTexts) -> EncodedTexts:
        tokens, sequences = tokenized.tokens, tokenized.sequences
        return EncodedTexts(
            sequences,
            tokenized.truncated_count,
            partial(self._embed_ids, self.vocabulary.create_composition_matrix(tokens)),
            lambda row: [tokens[token_id] for token_id in sequences.get_ids(row)],
        )

    def to_vectors(self) -> Vectors:
        """Return the input vector of each word, including its n-grams."""
        words, weights = self.vocabulary.words, self.network.embedding.detach().cpu().numpy()
        matrix = self.vocabulary.create_composition_matrix(words) @ weights
        settings = {"method": "classifier", "losses": self.history.losses}
        return Vectors(words, matrix, tokenizer=self.tokenizer, settings=settings)

    def write_to_container(self, container: Container) -> None:
        container.metadata["tokenizer"] = self.tokenizer.to_dict()
        container.metadata["history"] = self.history.to_dict()
        container.strings["words"] = self.vocabulary.words
        container.tensors["buckets"] = self.vocabulary.buckets
        write_weights(self.network, KEY_MAP, container)

    @classmethod
    def from_container(cls, container: Container, class_count: int) -> Self:
        metadata, buckets = container.metadata, container.tensors["buckets"]
        if buckets.ndim != 1 or (np.diff(buckets) <= 0).any():
            raise ValueError("the buckets tensor is not strictly increasing")
        settings, words = metadata["settings"], container.strings["words"]
        architecture = Architecture.from_settings(settings)
        vocabulary = EmbeddingVocabulary(words, buckets, settings["char_ngrams"])
        shape = len(vocabulary), architecture.dim
        network = load_network(
            lambda: SequenceNetwork(torch.empty(shape), architecture, class_count),
            KEY_MAP,
            container,
        )
        tokenizer = Tokenizer.from_dict(metadata["tokenizer"])
        model = cls(tokenizer, vocabulary, network, settings["max_length"])
        model.history = History.from_dict(metadata["history"])
        return model

    def _embed_ids(self, composition: csr_array, ids: Int64Array) -> Tensor:
        """Look up each distinct token and embedding row once, which keeps the gradient small."""
        unique_ids, id_inverse = np.unique(ids, return_inverse=True)
        composition = composition[unique_ids]
        unique_rows, row_inverse = np.unique(composition.indices, return_inverse=True)
        to_tensor = partial(torch.as_tensor, device=self.network.embedding.device)
        vectors = embedding_bag(
            to_tensor(row_inverse),
            embedding(to_tensor(unique_rows), self.network.embedding, sparse=True),
            to_tensor(composition.indptr[:-1], dtype=torch.int64),
            mode="sum",
            per_sample_weights=to_tensor(composition.data),
        )
        return embedding(to_tensor(id_inverse), vectors)


def train_sequence_classifier(
    config: SequenceConfig, texts: TextBatch, class_indices: Int64Array
) -> tuple[SequenceClassifier, Fold, Float64Array]:
    """Return the trained model, its validation split, and the logits of the held-out rows."""
    training, device = config.training, resolve_device(config.training.device)
    token_lists = config.tokenizer.tokenize_training_texts(texts.items)
    tokenized = TokenizedTexts.from_token_lists(token_lists, training.max_length)
    fold = create_validation_fold(training, texts, tokenized.sequences, class_indices)
    with configure_torch_runtime(device, training.thread_count, training.seed):
        vocabulary, weights, scale = _initialize_embedding(config, tokenized, fold.train)
        class_count = int(class_indices.max()) + 1
        network = SequenceNetwork(weights, config.architecture, class_count).to(device)
        network.embedding_scale.fill_(scale)
        layer_parameters = [*network.encoder.parameters(), *network.output.parameters()]
        optimizers: list[torch.optim.Optimizer] = [
            torch.optim.Adam(layer_parameters, training.learning_rate, fused=True)
        ]
        if config.freeze:
            network.embedding.requires_grad_(False)
        else:
            optimizers.append(RowAdagrad(network.embedding, _EMBEDDING_LEARNING_RATE / scale))
        model = SequenceClassifier(config.tokenizer, vocabulary, network, training.max_length)
        # Of these small networks, only the LSTM has a faster bfloat16 kernel, and only on a CPU.
        is_cpu_lstm = config.architecture.encoder_type == "lstm" and device.type == "cpu"
        logits = fit_classifier(
            model,
            model.encode_tokens(tokenized),
            class_indices,
            fold,
            config=training,
            defaults=_SCHEDULE_DEFAULTS,
            optimizers=optimizers,
            use_bfloat16=is_cpu_lstm and has_native_bfloat16(device),
        )
    return model, fold, logits


def _initialize_embedding(
    config: SequenceConfig, tokenized: TokenizedTexts, train_rows: Int64Array
) -> tuple[EmbeddingVocabulary, Tensor, float]:
    """Return the vocabulary, the initial embedding weights, and the scale to apply to them."""
    document_counts = tokenized.count_documents(train_rows)
    words, buckets = select_vocabulary(
        tokenized.tokens, document_counts, config.min_df, config.max_ngram_length
    )
    if config.vectors is not None:
        words, word_vectors = _merge_pretrained_words(words, tokenized, config.vectors)
    if not words:
        raise InputError(
            "The texts have no words to learn from. They may contain only punctuation, or "
            f"{format_parameter_name('min_df')} may exclude every word."
        )
    vocabulary = EmbeddingVocabulary(words, buckets, config.max_ngram_length)
    weights = torch.zeros(len(vocabulary), config.architecture.dim)
    if config.vectors is None:
        return vocabulary, weights.normal_(std=_RANDOM_EMBEDDING_STD), 1.0
    weights[: len(words)] = torch.from_numpy(word_vectors)
    return vocabulary, weights, _PRETRAINED_EMBEDDING_RMS / _estimate_rms(word_vectors)


def _estimate_rms(matrix: Float32Array) -> float:
    """Return the root mean square of the first nonzero rows, which belong to frequent words."""
    sample = matrix[np.flatnonzero(matrix.any(axis=1))[:1000]]
    return float(np.sqrt(np.square(sample, dtype=np.float64).mean())) if len(sample) else 1.0


def _merge_pretrained_words(
    words: list[str], tokenized: TokenizedTexts, vectors: Vectors
) -> tuple[list[str], Float32Array]:
    """Return the words of a model that is initialized from `vectors`, and their initial rows."""
    tokens = tokenized.tokens[1:]
    row_indices = TokenIndex(vectors.words).find_rows(tokens)
    is_covered = row_indices >= 0
    token_counts = np.bincount(tokenized.sequences.ids, minlength=len(tokenized.tokens))[1:]
    token_coverage = token_counts[is_covered].sum() / (token_counts.sum() or 1)
    covered_words = {tokens[index] for index in np.flatnonzero(is_covered).tolist()}
    if not covered_words:
        raise InputError(
            "The vectors cover none of the texts' words. They may be for another language."
        )
    _logger.info(
        f"The vectors cover {len(covered_words):,} of the {len(tokens):,} distinct words "
        f"({len(covered_words) / len(tokens):.1%}), which are {token_coverage:.1%} of the text."
    )
    missing_words = [word for word in words if word not in covered_words]
    extra_rows = np.arange(min(len(vectors), _MAX_EXTRA_WORD_COUNT))
    kept_rows = np.union1d(row_indices[is_covered], extra_rows)
    matrix = np.vstack([vectors.matrix[kept_rows], vectors.compose(missing_words)])
    return [*(vectors.words[row] for row in kept_rows.tolist()), *missing_words], matrix
