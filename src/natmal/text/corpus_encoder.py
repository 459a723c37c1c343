"""Conversion of text to provisional ids, in a single pass.

For the `words` tokenizer, a kernel first splits the text at ASCII separators into *chunks*. The
full rule then runs once on each distinct chunk, and an `IdMapping` maps chunks to their tokens.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice, tee

import numpy as np

from natmal.io.temporary_arrays import TemporaryIdArray
from natmal.text.corpus_reader import CorpusReader
from natmal.text.id_mapping import IdMapping
from natmal.text.interner import NEWLINE_ID, ByteSplitter, Interner, Spans, iter_token_spans
from natmal.text.text_batch import TextBatch
from natmal.text.tokenizer import WHITESPACE, Tokenizer
from natmal.utils.arrays import Array
from natmal.utils.parallel import run_pipeline
from natmal.utils.progress import show_progress

_CHUNKS_PER_BATCH = 1 << 15


@dataclass
class TokenCounts:
    """The tokens of a corpus, and the count of each id. An excluded token has the count 0."""

    interner: Interner
    counts: Array


@dataclass
class EncodedCorpus(TokenCounts):
    """A corpus with provisional ids. Its tokens are the result of `mapping` applied to `ids`."""

    ids: TemporaryIdArray
    mapping: IdMapping


def encode_corpus(source: CorpusReader, tokenizer: Tokenizer, thread_count: int) -> EncodedCorpus:
    """Tokenize `source`, count its tokens, and write its ids to a temporary file."""
    if not source.has_tokens:
        # Load Kiwi before the progress bar appears, which Ctrl-C could not clear during loading.
        tokenizer.split_lines((), thread_count)
    interner = Interner()
    with show_progress("Reading", None, "tokens") as advance_progress:
        batches = _iter_spans(source, tokenizer, thread_count, advance_progress)
        ids = TemporaryIdArray(batches, thread_count, interner.add_spans)
    counts = interner.counts.copy()
    if tokenizer.kind == "words":
        mapping = _split_chunks(interner)
        chunk_counts = np.repeat(counts, np.diff(mapping.offsets))
        counts = np.bincount(mapping.values, chunk_counts, len(interner)).astype(np.int64)
    else:
        mapping = IdMapping.create_identity(len(interner))
    counts[NEWLINE_ID] = 0
    return EncodedCorpus(interner, counts, ids, mapping)


def encode_in_memory(
    texts: TextBatch, tokenizer: Tokenizer, thread_count: int
) -> tuple[Interner, deque[Array], IdMapping]:
    """Tokenize `texts`, and return the interner, blocks of ids, and their mapping to tokens."""
    interner, blocks = Interner(), deque[Array]()
    run_pipeline(
        _iter_spans(texts, tokenizer, thread_count, lambda _: None),
        lambda spans: blocks.append(interner.add_spans(spans)),
        thread_count if texts.is_large else 1,
    )
    if tokenizer.kind == "words" and not texts.has_tokens:
        return interner, blocks, _split_chunks(interner)
    return interner, blocks, IdMapping.create_identity(len(interner))


def _iter_spans(
    source: CorpusReader | TextBatch,
    tokenizer: Tokenizer,
    thread_count: int,
    advance_progress: Callable[[float], None],
) -> Iterator[Spans]:
    batches: Iterable[Spans]
    if source.has_tokens:
        batches = iter_token_spans(source.iter_token_lists())
    elif tokenizer.kind in ("words", "space"):
        splitter = _create_splitter(tokenizer.kind)
        blocks = map(tokenizer.strip_markup, source.iter_blocks())
        batches = (splitter.split_bytes(block.encode(errors="replace")) for block in blocks)
    else:
        batches = _tokenize_blocks(source.iter_blocks(), tokenizer, thread_count)
    for spans in batches:
        advance_progress(len(spans.rows))
        yield spans


def _create_splitter(kind: str) -> ByteSplitter:
    if kind == "space":
        return ByteSplitter(WHITESPACE.encode())
    from natmal.text.word_splitter import INNER_PUNCTUATION, SEPARATORS

    return ByteSplitter(SEPARATORS, inner_bytes=INNER_PUNCTUATION, lowercase=True)


def _tokenize_blocks(
    blocks: Iterable[str], tokenizer: Tokenizer, thread_count: int
) -> Iterator[Spans]:
    # The last line of a block is empty, or the start of a very long line.
    input_blocks, output_blocks = tee(block.split("\n") for block in blocks)
    # All blocks form one stream, so that Kiwi's threads are never idle.
    token_lists = tokenizer.split_lines(chain.from_iterable(input_blocks), thread_count)
    for lines in output_blocks:
        yield from iter_token_spans(islice(token_lists, len(lines)), final_newline=False)


def _split_chunks(interner: Interner) -> IdMapping:
    """Tokenize each interned chunk that is not already a token, and intern its tokens."""
    from natmal.text.word_splitter import NORMALIZED_RANGES, split_words

    chunk_count = len(interner)
    is_token = interner.match_characters(NORMALIZED_RANGES)
    chunk_ids = np.flatnonzero(~is_token)
    if not len(chunk_ids):
        return IdMapping.create_identity(chunk_count)
    splitter, id_batches = ByteSplitter(b" "), []
    for start in range(0, len(chunk_ids), _CHUNKS_PER_BATCH):
        chunks = interner.get_token_bytes(chunk_ids[start : start + _CHUNKS_PER_BATCH], b"\n")
        tokens = " ".join(split_words(chunks.decode()))
        id_batches.append(interner.add_spans(splitter.split_bytes(tokens.encode())))
    token_ids = np.concatenate(id_batches)
    offsets = np.ones(chunk_count + 1, np.int64)
    offsets[0], token_counts = 0, offsets[1:]
    token_counts[chunk_ids] = np.diff(np.flatnonzero(token_ids == NEWLINE_ID), prepend=-1) - 1
    values = np.repeat(np.arange(chunk_count, dtype=np.int32), token_counts)
    values[np.repeat(~is_token, token_counts)] = token_ids[token_ids != NEWLINE_ID]
    return IdMapping(np.cumsum(offsets, out=offsets), values)
