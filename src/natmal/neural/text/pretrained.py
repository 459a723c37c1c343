"""The `pretrained` model: a Hugging Face encoder, fine-tuned with a new linear head."""

import unicodedata
from typing import Any, Self

import tokenizers
import torch
from torch import Tensor, nn

from natmal.datasets.splits import Fold
from natmal.io.container import Container
from natmal.neural.device import configure_torch_runtime, resolve_device
from natmal.neural.history import History
from natmal.neural.sequences import Sequences
from natmal.neural.serialization import load_network, write_weights
from natmal.neural.text.base import EncodedTexts, NeuralClassifier
from natmal.neural.text.config import PretrainedConfig
from natmal.neural.text.encoder_loader import create_encoder, load_encoder
from natmal.neural.text.layers import create_attention_mask
from natmal.neural.text.training import (
    ScheduleDefaults,
    create_validation_fold,
    fit_classifier,
    has_native_bfloat16,
)
from natmal.text.text_batch import TextBatch
from natmal.utils.arrays import Float64Array, Int64Array

_KEY_MAP = {"encoder": "network.encoder", "output": "network.output"}
_SCHEDULE_DEFAULTS = ScheduleDefaults(max_batch_size=32, step_count=200, min_epoch_count=2)
_CHUNK_CHARACTERS = 1 << 18
_HEAD_LEARNING_RATE_FACTOR = 20  # relative to the encoder's learning rate


class PretrainedNetwork(nn.Module):
    """Mean pooling over the encoder's last hidden states, followed by a linear layer."""

    def __init__(self, encoder: Any, class_count: int) -> None:
        super().__init__()
        self.encoder = encoder
        self.output = nn.Linear(encoder.config.hidden_size, class_count)

    def train(self, mode: bool = True) -> Self:
        """Keep the encoder's dropout disabled: on a CPU it adds 50% to the training time."""
        super().train(mode).encoder.eval()
        return self

    def forward(self, vectors: Tensor, lengths: Tensor) -> Tensor:
        mask = create_attention_mask(vectors, lengths)
        states = self.encoder(inputs_embeds=vectors, attention_mask=mask.long())[0]
        logits: Tensor = self.output((states * mask[..., None]).sum(dim=1) / lengths[:, None])
        return logits


class PretrainedClassifier(NeuralClassifier):
    """A `PretrainedNetwork` with its subword tokenizer."""

    network: PretrainedNetwork

    def __init__(
        self,
        network: PretrainedNetwork,
        encoder_config: dict[str, Any],
        subword_tokenizer: tokenizers.Tokenizer,
        max_length: int,
        base_name: str,
    ) -> None:
        self.network, self.encoder_config, self.base_name = network, encoder_config, base_name
        self.class_count, self.max_length = network.output.out_features, max_length
        self.subword_tokenizer = subword_tokenizer
        subword_tokenizer.no_padding()
        subword_tokenizer.enable_truncation(max_length)

    def encode_texts(self, texts: TextBatch) -> EncodedTexts:
        id_lists, truncated_count = [], 0
        for chunk in texts.iter_slices(_CHUNK_CHARACTERS):
            lines = list(map(_normalize_text, texts.lines[chunk]))
            for encoding in self.subword_tokenizer.encode_batch_fast(lines):
                id_lists.append(encoding.ids)
                truncated_count += bool(encoding.overflowing)
        return EncodedTexts(
            Sequences.from_lists(id_lists),
            truncated_count,
            self._embed_ids,
            lambda row: self._align_words(texts.lines[row]),
        )

    def write_to_container(self, container: Container) -> None:
        container.metadata |= {"encoder": self.encoder_config, "history": self.history.to_dict()}
        container.strings["tokenizer"] = [self.subword_tokenizer.to_str()]
        write_weights(self.network, _KEY_MAP, container)

    @classmethod
    def from_container(cls, container: Container, class_count: int) -> Self:
        encoder_config, settings = container.metadata["encoder"], container.metadata["settings"]
        network = load_network(
            lambda: PretrainedNetwork(create_encoder(encoder_config), class_count),
            _KEY_MAP,
            container,
        )
        try:
            tokenizer = tokenizers.Tokenizer.from_str(container.strings["tokenizer"][0])
        except Exception as error:  # the tokenizers library raises the base class
            raise ValueError(f"the tokenizer cannot be read ({error})") from error
        model = cls(network, encoder_config, tokenizer, settings["max_length"], settings["base"])
        model.history = History.from_dict(container.metadata["history"])
        return model

    def _embed_ids(self, ids: Int64Array) -> Tensor:
        embedding = self.network.encoder.get_input_embeddings()
        vectors: Tensor = embedding(torch.from_numpy(ids).to(self.device))
        return vectors

    def _align_words(self, text: str) -> list[str]:
        """Return the whole word, as written in `text`, that each subword token belongs to."""
        encoding = self.subword_tokenizer.encode(text := _normalize_text(text))
        spans = [
            None if word_id is None else encoding.word_to_chars(word_id)
            for word_id in encoding.word_ids
        ]
        return [text[slice(*span)].strip() if span else "" for span in spans]


def fine_tune_encoder(
    config: PretrainedConfig, texts: TextBatch, class_indices: Int64Array
) -> tuple[PretrainedClassifier, Fold, Float64Array]:
    """Return the trained model, its validation split, and the logits of the held-out rows."""
    training, device = config.training, resolve_device(config.training.device)
    with configure_torch_runtime(device, training.thread_count, training.seed):
        base = load_encoder(config.base)
        network = PretrainedNetwork(base.encoder, int(class_indices.max()) + 1).to(device)
        # The embedding is most of a multilingual encoder, and a task uses few of its rows.
        network.encoder.get_input_embeddings().requires_grad_(False)
        # The RoBERTa family reserves two positions for padding.
        max_length = min(training.max_length, network.encoder.config.max_position_embeddings - 2)
        model = PretrainedClassifier(network, base.config, base.tokenizer, max_length, base.name)
        head_learning_rate = training.learning_rate * _HEAD_LEARNING_RATE_FACTOR
        parameter_groups: list[dict[str, Any]] = [
            {"params": [weight for weight in base.encoder.parameters() if weight.requires_grad]},
            {"params": list(network.output.parameters()), "lr": head_learning_rate},
        ]
        encoded = model.encode_texts(texts)
        fold = create_validation_fold(training, texts, encoded.sequences, class_indices)
        logits = fit_classifier(
            model,
            encoded,
            class_indices,
            fold,
            config=training,
            defaults=_SCHEDULE_DEFAULTS,
            optimizers=[torch.optim.AdamW(parameter_groups, training.learning_rate, fused=True)],
            use_bfloat16=has_native_bfloat16(device),
        )
    return model, fold, logits


def _normalize_text(text: str) -> str:
    """Replace lone surrogates, which tokenizers rejects, and compose Hangul from macOS files."""
    return unicodedata.normalize("NFC", text.encode(errors="replace").decode())
