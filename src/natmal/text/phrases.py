"""Detection of collocations by normalized pointwise mutual information (NPMI), on ids."""

from collections.abc import Iterable, Iterator

import numpy as np

from natmal.io.temporary_arrays import TemporaryIdArray
from natmal.kernels import phrases as kernels
from natmal.text.corpus_encoder import EncodedCorpus
from natmal.text.id_mapping import IdMapping
from natmal.text.interner import NEWLINE_ID
from natmal.text.tokenizer import MAX_TOKEN_BYTES, PhraseScores
from natmal.utils.arrays import Array

_MAX_SKETCH_SIZE = 1 << 28
_MIN_MERGE_SIZE = 1 << 21


def compute_npmi(
    pair_counts: Array, first_counts: Array, second_counts: Array, token_count: int
) -> Array:
    """Return each pair's NPMI: -1 if never adjacent, 0 if independent, 1 if always adjacent."""
    pmi = np.log(pair_counts / first_counts * (token_count / second_counts))
    return np.asarray(np.clip(pmi / np.log(token_count / pair_counts), -1, 1))


def detect_phrases(
    corpus: EncodedCorpus, threshold: float, min_count: int, thread_count: int
) -> PhraseScores:
    """Run one pass: join and return the pairs that reach `min_count` and the NPMI `threshold`.

    `corpus.mapping` must be the identity.
    """
    pairs, pair_counts = _count_candidates(corpus, threshold, min_count)
    first_ids, second_ids = (pairs >> 32).astype(np.int32), (pairs & 0xFFFFFFFF).astype(np.int32)
    counts, interner = corpus.counts, corpus.interner
    scores = compute_npmi(pair_counts, counts[first_ids], counts[second_ids], counts.sum())
    lengths = interner.byte_lengths
    is_phrase = (scores >= threshold) & (pair_counts >= min_count)
    is_phrase &= lengths[first_ids] + lengths[second_ids] < MAX_TOKEN_BYTES
    if not is_phrase.any():
        return {}
    first_ids, second_ids = first_ids[is_phrase], second_ids[is_phrase]
    word_pairs = list(
        zip(interner.get_tokens(first_ids), interner.get_tokens(second_ids), strict=True)
    )
    _join_pairs(corpus, first_ids, second_ids, word_pairs, thread_count)
    return dict(zip(word_pairs, scores[is_phrase].round(4).tolist(), strict=True))


def apply_phrases(corpus: EncodedCorpus, phrases: PhraseScores, thread_count: int) -> None:
    """Join the pairs of one pass that was run on another corpus."""
    word_pairs = list(phrases)
    first_ids, second_ids = map(corpus.interner.add_tokens, zip(*word_pairs, strict=True))
    order = np.lexsort((second_ids, first_ids))
    word_pairs = [word_pairs[index] for index in order.tolist()]
    _join_pairs(corpus, first_ids[order], second_ids[order], word_pairs, thread_count)


def _join_pairs(
    corpus: EncodedCorpus,
    first_ids: Array,
    second_ids: Array,
    word_pairs: list[tuple[str, str]],
    thread_count: int,
) -> None:
    """Replace each pair in `corpus` by a new token. The pairs must be sorted by their ids."""
    phrase_ids = corpus.interner.add_tokens(map("_".join, word_pairs))
    id_count = len(corpus.interner)
    corpus.counts = np.pad(corpus.counts, (0, id_count - len(corpus.counts)))
    offsets = np.searchsorted(first_ids, np.arange(id_count + 1))
    blocks = _join_blocks(corpus.ids, offsets, second_ids, phrase_ids, corpus.counts)
    corpus.ids = TemporaryIdArray(blocks, thread_count)
    corpus.mapping = IdMapping.create_identity(id_count)


def _count_candidates(
    corpus: EncodedCorpus, threshold: float, min_count: int
) -> tuple[Array, Array]:
    """Return a sorted superset of the phrases, as `first << 32 | second`, and exact counts."""
    counts, token_count = corpus.counts, corpus.counts.sum()
    # NPMI >= t  <=>  count(a, b) >= token_count * (p(a) p(b)) ** (1 / (1 + t)).
    # The factor 0.999 is a margin for rounding errors.
    weights = 0.999 * token_count**0.5 * (counts / token_count) ** (1 / (1 + threshold))
    sketch = np.zeros(min(1 << int(token_count // 2).bit_length(), _MAX_SKETCH_SIZE), np.uint8)

    def iter_candidates() -> Iterator[Array]:
        previous_id = np.array([NEWLINE_ID], np.int32)
        for block in corpus.ids:
            ids, previous_id = np.concatenate([previous_id, block]), block[-1:]
            pairs = np.empty(len(ids), np.uint64)
            yield pairs[: kernels.find_candidate_pairs(ids, counts, weights, min_count, pairs)]

    for pairs in iter_candidates():
        kernels.update_sketch(pairs, sketch)
    return _count_unique(
        pairs[: kernels.filter_pairs(pairs, sketch, weights, min_count)]
        for pairs in iter_candidates()
    )


def _count_unique(blocks: Iterable[Array]) -> tuple[Array, Array]:
    """Return the sorted distinct values and their counts, in memory proportional to the result."""
    values, counts = np.empty(0, np.uint64), np.empty(0, np.int64)
    blocks = iter(blocks)
    while batch := _take_blocks(blocks, max(len(values), _MIN_MERGE_SIZE)):
        batch_values, batch_counts = np.unique(np.concatenate(batch), return_counts=True)
        values, indices = np.unique(np.concatenate([values, batch_values]), return_inverse=True)
        counts = np.bincount(indices, np.concatenate([counts, batch_counts])).astype(np.int64)
    return values, counts


def _take_blocks(blocks: Iterator[Array], min_size: int) -> list[Array]:
    batch, size = [], 0
    while size < min_size and (block := next(blocks, None)) is not None:
        batch.append(block.copy())
        size += len(block)
    return batch


def _join_blocks(
    blocks: Iterable[Array], offsets: Array, second_ids: Array, phrase_ids: Array, counts: Array
) -> Iterator[Array]:
    remainder = np.empty(0, np.int32)
    for block in blocks:
        ids = np.concatenate([remainder, block])
        read_count, written_count = kernels.join_pairs(ids, offsets, second_ids, phrase_ids, counts)
        remainder = ids[read_count:]
        yield ids[:written_count]
    yield remainder
