"""The steps from a corpus to its vocabulary: count, filter, join phrases, select and renumber."""

import logging
import warnings
from collections.abc import Collection

import numpy as np

from natmal.errors import InputError, NatmalWarning, SettingError
from natmal.io.temporary_arrays import TemporaryIdArray
from natmal.parameters import format_parameter_name
from natmal.text.config import CorpusParameters
from natmal.text.corpus_encoder import EncodedCorpus, TokenCounts, encode_corpus
from natmal.text.corpus_reader import CorpusReader
from natmal.text.id_mapping import DROP, IdMapping
from natmal.text.interner import NEWLINE_ID
from natmal.text.script_detection import warn_if_unsegmented
from natmal.text.tokenizer import MAX_TOKEN_BYTES, Tokenizer
from natmal.utils.arrays import Array
from natmal.utils.formatting import format_count
from natmal.utils.resources import resolve_thread_count

_logger = logging.getLogger(__name__)


def count_tokens(
    reader: CorpusReader, parameters: CorpusParameters
) -> tuple[EncodedCorpus, Tokenizer]:
    """Encode a corpus, filter its tokens and join phrases. The tokenizer gains the new phrases."""
    thread_count = resolve_thread_count(parameters.threads)
    tokenizer = parameters.create_tokenizer(reader.has_tokens)
    corpus = encode_corpus(reader, tokenizer, thread_count)
    filter_tokens(corpus, tokenizer, reader.name, reader.has_tokens)
    if parameters.phrases or tokenizer.phrases:
        _join_phrases(corpus, tokenizer, parameters, thread_count)
    return corpus, tokenizer


def filter_tokens(
    corpus: TokenCounts, tokenizer: Tokenizer, name: str, has_tokens: bool = False
) -> None:
    """Set the counts of stop words and overlong tokens to 0, and report problems with the text.

    Raises
    ------
    InputError
        If the corpus has no tokens, before or after filtering.
    """
    interner, counts = corpus.interner, corpus.counts
    if not counts.any():
        raise InputError(f"Found no words in {name}.")
    if tokenizer.kind in ("words", "space") and not has_tokens:
        warn_if_unsegmented(interner, counts)
    overlong_ids = np.flatnonzero(interner.byte_lengths > MAX_TOKEN_BYTES)
    if len(overlong_ids := overlong_ids[counts[overlong_ids] > 0]):
        warnings.warn(
            f"Excluded {format_count(counts[overlong_ids].sum(), 'token')} over the limit of "
            f"{MAX_TOKEN_BYTES:,} bytes, such as "
            f"{interner.get_tokens(overlong_ids[:1])[0][:30]}...",
            NatmalWarning,
            stacklevel=3,
        )
        counts[overlong_ids] = 0
    # The appended count is that of the id -1, of a token that is not found.
    tokenizer.log_unmatched_entries(
        lambda tokens: np.append(counts, 0)[interner.find_tokens(tokens)] > 0
    )
    stop_ids = interner.add_tokens(sorted(tokenizer.stop_words))
    counts[stop_ids[stop_ids < len(counts)]] = 0
    corpus.counts = np.pad(counts, (0, len(interner) - len(counts)))
    if not corpus.counts.any():
        raise InputError(
            f"Every token in {name} is a stop word or has over {MAX_TOKEN_BYTES:,} bytes."
        )


def select_vocabulary(
    corpus: TokenCounts, min_count: int, max_vocab: int | None, known_words: Collection[str] = ()
) -> tuple[Array, list[str]]:
    """Return the provisional ids and the words of the vocabulary, most frequent first.

    `min_count` does not apply to `known_words`.

    Raises
    ------
    SettingError
        If no word reaches `min_count`.
    """
    interner, counts = corpus.interner, corpus.counts
    keep_mask = counts >= min_count
    if known_words:
        rare_ids = np.flatnonzero(~keep_mask & (counts > 0))
        keep_mask[rare_ids] = [word in known_words for word in interner.get_tokens(rare_ids)]
    word_ids = np.flatnonzero(keep_mask)
    if not len(word_ids):
        # The suggestion keeps two words, because a single word has no neighbors.
        suggested_count = max(1, np.sort(counts)[-2])
        raise SettingError(
            f"No word occurs {min_count:,} times or more; the most frequent occurs "
            f"{format_count(counts.max(), 'time')}. Lower {format_parameter_name('min_count')} to "
            f"{suggested_count:,} or less, or use more text."
        )
    word_ids = interner.sort_ids(word_ids)
    word_ids = word_ids[np.argsort(-counts[word_ids], kind="stable")][:max_vocab]
    return word_ids, interner.get_tokens(word_ids)


def renumber_ids(
    corpus: EncodedCorpus, old_ids: Array, new_ids: Array, newline_id: int, thread_count: int
) -> TemporaryIdArray:
    """Return the tokens of `corpus` with `old_ids` replaced by `new_ids`, and others dropped."""
    lookup_table = np.full(len(corpus.counts), DROP, np.int32)
    lookup_table[old_ids], lookup_table[NEWLINE_ID] = new_ids, newline_id
    return TemporaryIdArray(
        corpus.mapping.compose_mapping(lookup_table).map_blocks(corpus.ids), thread_count
    )


def _join_phrases(
    corpus: EncodedCorpus, tokenizer: Tokenizer, parameters: CorpusParameters, thread_count: int
) -> None:
    from natmal.text.phrases import apply_phrases, detect_phrases

    token_ids = np.flatnonzero(corpus.counts)
    corpus.ids = renumber_ids(corpus, token_ids, token_ids, NEWLINE_ID, thread_count)
    corpus.mapping = IdMapping.create_identity(len(corpus.counts))
    for phrases in tokenizer.phrases:
        apply_phrases(corpus, phrases, thread_count)
    if not parameters.phrases:
        return
    # Two adjacent words that each occur once have the maximum score.
    min_count = max(parameters.min_count, 2)
    for _ in range(parameters.phrase_passes):
        phrases = detect_phrases(corpus, parameters.phrase_threshold, min_count, thread_count)
        if not phrases:
            break
        tokenizer.phrases.append(phrases)
    _logger.info(f"Joined {format_count(sum(map(len, tokenizer.phrases)), 'phrase')}.")
