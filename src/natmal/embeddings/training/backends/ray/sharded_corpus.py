"""Read a corpus on the workers of a cluster, and build one vocabulary from their counts."""

import copy
import logging
import warnings
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from natmal.embeddings.training.backends.ray.connection import ObjectRef, connect_to_cluster, ray
from natmal.embeddings.training.backends.ray.worker import ShardCounts, ShardSummary
from natmal.embeddings.training.backends.ray.worker_pool import find_placement, start_workers
from natmal.embeddings.training.reading import READER_PARAMETER_NAMES
from natmal.errors import NatmalWarning, SettingError
from natmal.parameters import format_parameter_name
from natmal.text.config import CorpusParameters
from natmal.text.corpus import Corpus
from natmal.text.corpus_encoder import TokenCounts
from natmal.text.interner import Interner
from natmal.text.sharding import assign_shards, list_corpus_files
from natmal.text.vocabulary import Vocabulary
from natmal.text.vocabulary_builder import filter_tokens, select_vocabulary
from natmal.utils.formatting import format_count
from natmal.utils.progress import show_progress

logger = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ShardedCorpus(Corpus):
    """A corpus whose token ids are on the workers. `ids` has their length but uses no memory."""

    workers: list[Any]
    thread_count: int  # Per worker.
    shards: list[ShardSummary]
    words_ref: ObjectRef
    is_local: bool

    @property
    def fingerprint_data(self) -> Any:
        """The data that identifies this corpus in a checkpoint."""
        return self.shards


@contextmanager
def read_corpus_on_cluster(
    source: Any,
    parameters: CorpusParameters,
    retained_words: Collection[str],
    address: str,
    worker_count: int | None,
) -> Iterator[ShardedCorpus]:
    """Start workers on the cluster at `address`, and yield the corpus that they read.

    `retained_words` stay in the vocabulary regardless of their counts. `worker_count=None` starts
    one worker per node. The workers are stopped when the context exits.
    """
    files, tokenizer = list_corpus_files(source), parameters.create_tokenizer()
    if tokenizer.phrases:
        raise SettingError(
            f"Vectors with phrases cannot be updated with {format_parameter_name('ray')}."
        )
    # The tokenizer is sent separately, because its word lists may exist on the driver only.
    reader_parameters = CorpusParameters(
        **{name: getattr(parameters, name) for name in READER_PARAMETER_NAMES}
    )
    corpus_name = str(files[0].path) if len(files) == 1 else "the corpus"
    with connect_to_cluster(address, (worker_count or 1) * abs(parameters.threads)):
        placement = find_placement(worker_count, parameters.threads)
        worker_arguments = [
            (shard, reader_parameters, tokenizer, placement.thread_count)
            for shard in assign_shards(files, len(placement.node_ids))
        ]
        with start_workers(placement, worker_arguments) as workers:
            token_counts = _count_tokens(workers)
            filter_tokens(token_counts, tokenizer, corpus_name)
            selected_ids, words = select_vocabulary(
                token_counts, parameters.min_count, parameters.max_vocab, retained_words
            )
            vocabulary = Vocabulary(words, token_counts.counts[selected_ids], tokenizer)
            total_token_count, words_ref = int(token_counts.counts.sum()), ray.put(words)
            del token_counts
            shards = ray.get([worker.set_vocabulary.remote(words_ref) for worker in workers])
            yield ShardedCorpus(
                vocabulary,
                np.broadcast_to(np.int32(-1), sum(shard.size for shard in shards)),
                total_token_count,
                tokenizer,
                f"{corpus_name} among {format_count(len(workers), 'worker')}",
                workers=workers,
                thread_count=placement.thread_count,
                shards=shards,
                words_ref=words_ref,
                is_local=address == "local",
            )


def _count_tokens(workers: list[Any]) -> TokenCounts:
    """Sum the workers' token counts, and emit each of their log messages and warnings once."""
    total = TokenCounts(Interner(), np.zeros(0, np.int64))
    emitted_messages: set[str] = set()
    pending_refs = [worker.count_tokens.remote() for worker in workers]
    with show_progress("Reading", len(workers), "shards") as advance_progress:
        while pending_refs:
            [ready_ref], pending_refs = ray.wait(pending_refs)
            shard: ShardCounts = ray.get(ready_ref)
            token_ids = total.interner.add_spans(copy.deepcopy(shard.tokens))
            total.counts = np.pad(total.counts, (0, len(total.interner) - len(total.counts)))
            total.counts[token_ids] += shard.counts
            for message in shard.log_messages:
                if message not in emitted_messages:
                    logger.info(message)
            for message in shard.warning_messages:
                if message not in emitted_messages:
                    warnings.warn(message, NatmalWarning, stacklevel=2)
            emitted_messages.update(shard.log_messages, shard.warning_messages)
            advance_progress(1)
    return total
