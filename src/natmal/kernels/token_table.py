"""Splitting of bytes into tokens, and interning of the distinct tokens.

A *span* is a row of four uint64: the low and high halves of a token's key, its start and its
length. The key of a token of up to 15 bytes is the bytes themselves and their count, so equal keys
imply equal tokens. The key of a longer token is a hash, so the bytes are compared too. A newline is
an empty span. Indices are unsigned where that avoids Numba's check for negative indices.
"""

from typing import Any

import numpy as np

from natmal.kernels.jit import inline, kernel
from natmal.kernels.simd import load_uint64, prefetch
from natmal.utils.arrays import Array

U64 = np.uint64

SEPARATOR, NEWLINE, INNER, LETTER = range(4)  # byte classes; INNER is stripped from token ends
PADDING_BYTES = 16  # can be read past the end of a text
COUNT_COLUMN = 2  # an entry is a row of three uint64: the two halves of a key, then the count

_MAX_INLINE_LENGTH = U64(15)
_HASHED_FLAG = U64(1 << 63)
_FIRST_MULTIPLIER, _SECOND_MULTIPLIER = U64(0x9E3779B97F4A7C15), U64(0xD6E8FEB86659FD93)
_LOW_KEY_MASKS = np.array([(1 << 8 * min(length, 8)) - 1 for length in range(16)], U64)
_HIGH_KEY_MASKS = np.array([(1 << 8 * max(length - 8, 0)) - 1 for length in range(16)], U64)
_PREFETCH_DISTANCE = 16


@kernel
def find_boundaries(text: Array, byte_classes: Array, lowercase: bool, boundaries: Array) -> int:
    """Write the start and end of each token of a padded text, and return the token count."""
    text_length = len(text) - PADDING_BYTES
    if lowercase:
        for offset in range(text_length):
            text[offset] |= (np.uint8(text[offset] - 65) < 26) << 5
    boundary_count, was_in_token = U64(0), False
    for offset in range(text_length):
        byte_class = byte_classes[text[offset]]
        is_in_token = byte_class >= INNER
        # Always written, but kept only at a transition: a branch would be mispredicted.
        boundaries[boundary_count] = offset
        boundary_count += U64(is_in_token != was_in_token)
        was_in_token = is_in_token
        if byte_class == NEWLINE:
            boundaries[boundary_count] = boundaries[boundary_count + U64(1)] = offset
            boundary_count += U64(2)
    boundaries[boundary_count] = text_length
    return int((boundary_count + U64(1)) >> U64(1))


@kernel
def build_spans(text: Array, byte_classes: Array, boundaries: Array, spans: Array) -> int:
    """Write the span of each token that is not all INNER bytes, and return the span count."""
    span_count = U64(0)
    for index in range(len(spans)):
        start, end = U64(boundaries[U64(2 * index)]), U64(boundaries[U64(2 * index + 1)])
        if start < end:
            while start < end and byte_classes[text[start]] == INNER:
                start += U64(1)
            if start == end:
                continue
            while byte_classes[text[end - U64(1)]] == INNER:
                end -= U64(1)
        spans[span_count, 0], spans[span_count, 1] = _compute_key(text, start, end - start)
        spans[span_count, 2], spans[span_count, 3] = start, end - start
        span_count += U64(1)
    return int(span_count)


@inline
def _compute_key(text: Array, start: Any, length: Any) -> tuple[Any, Any]:
    low = load_uint64(text, start)
    if length <= _MAX_INLINE_LENGTH:
        high = load_uint64(text, start + U64(8)) & _HIGH_KEY_MASKS[length]
        return low & _LOW_KEY_MASKS[length], high | length << U64(56)
    digest, offset, last_offset = length, start + U64(8), start + length - U64(8)
    while offset < last_offset:
        digest = hash_pair(digest, load_uint64(text, offset))
        offset += U64(8)
    return low, hash_pair(digest, load_uint64(text, last_offset)) | _HASHED_FLAG


@inline
def hash_pair(first: Any, second: Any) -> Any:
    """Return a multiply-xorshift hash of two uint64 values."""
    digest = first * _FIRST_MULTIPLIER + second
    digest = (digest ^ digest >> U64(32)) * _SECOND_MULTIPLIER
    return digest ^ digest >> U64(32)


@kernel
def intern_spans(
    text: Array,
    spans: Array,
    ids: Array,
    slots: Array,
    entries: Array,
    token_buffer: Array,
    offsets: Array,
    entry_count: int,
    insert: bool,
) -> int:
    """Write the id of each span, increment its count, and return the new entry count.

    If `insert` is false, the table is only read, and a span that is not in it gets the id -1.

    `slots` is an open-addressing hash table of ids, with -1 in empty slots. The bytes of entry n
    are `token_buffer[offsets[n]:offsets[n + 1]]`, of which the last is a terminator. The caller
    puts the terminator in `token_buffer[0]`.
    """
    mask = U64(len(slots) - 1)
    for step in range(-2 * _PREFETCH_DISTANCE, len(spans)):
        # A three-stage pipeline: prefetch one token's slot and another's entry, resolve a third.
        if step + 2 * _PREFETCH_DISTANCE < len(spans):
            hashed_index = U64(step + 2 * _PREFETCH_DISTANCE)
            ids[hashed_index] = hash_pair(spans[hashed_index, 0], spans[hashed_index, 1]) & mask
            prefetch(slots, ids[hashed_index])
        if 0 <= step + _PREFETCH_DISTANCE < len(spans):
            prefetch(entries, 3 * slots[U64(ids[U64(step + _PREFETCH_DISTANCE)])] + 1)
        if step < 0:
            continue
        index = U64(step)
        low, high = spans[index, 0], spans[index, 1]
        start, length = spans[index, 2], spans[index, 3]
        slot = U64(ids[index])
        while slots[slot] >= 0:
            entry = U64(slots[slot])
            if (entries[entry, 0] == low) & (entries[entry, 1] == high) and (
                high < _HASHED_FLAG
                or _has_equal_bytes(token_buffer, offsets, entry, text, start, length)
            ):
                break
            slot = (slot + U64(1)) & mask
        else:
            if not insert:
                ids[index] = -1
                continue
            entry, offset = U64(entry_count), U64(offsets[entry_count])
            slots[slot] = entry_count
            entries[entry, 0], entries[entry, 1], entries[entry, COUNT_COLUMN] = low, high, 0
            for byte_index in range(length):
                token_buffer[offset + byte_index] = text[start + byte_index]
            token_buffer[offset + length] = token_buffer[0]
            entry_count += 1
            offsets[entry_count] = offset + length + U64(1)
        if insert:
            entries[entry, COUNT_COLUMN] += U64(1)
        ids[index] = entry
    return entry_count


@inline
def _has_equal_bytes(
    token_buffer: Array, offsets: Array, entry: Any, text: Array, start: Any, length: Any
) -> Any:
    offset, last_index = U64(offsets[entry]), length - U64(8)
    if U64(offsets[entry + U64(1)]) - offset != length + U64(1):
        return False
    difference = load_uint64(token_buffer, offset + last_index)
    difference ^= load_uint64(text, start + last_index)
    index = U64(8)  # the first eight bytes are in the key
    while index < last_index:
        difference |= load_uint64(token_buffer, offset + index) ^ load_uint64(text, start + index)
        index += U64(8)
    return difference == 0


@kernel
def rehash_entries(entries: Array, slots: Array) -> None:
    """Insert the id of each entry into the empty hash table `slots`."""
    mask = U64(len(slots) - 1)
    for entry in range(len(entries)):
        next_entry = entry + _PREFETCH_DISTANCE
        if next_entry < len(entries):
            prefetch(slots, hash_pair(entries[next_entry, 0], entries[next_entry, 1]) & mask)
        slot = hash_pair(entries[entry, 0], entries[entry, 1]) & mask
        while slots[slot] >= 0:
            slot = (slot + U64(1)) & mask
        slots[slot] = entry


@kernel
def match_characters(token_buffer: Array, offsets: Array, allowed: Array, matches: Array) -> None:
    """Write whether each entry's UTF-8 has only code points below U+10000 that are `allowed`."""
    for entry in range(len(matches)):
        offset, end, is_match = offsets[entry], offsets[entry + 1] - 1, True
        while is_match and offset < end:
            lead_byte = np.int64(token_buffer[offset])
            byte_count = 1 + (lead_byte >= 0xC0) + (lead_byte >= 0xE0)
            code_point = lead_byte & (0x7F if byte_count == 1 else 0x7F >> byte_count)
            for byte_index in range(1, byte_count):
                code_point = code_point << 6 | token_buffer[offset + byte_index] & 0x3F
            is_match = bool(lead_byte < 0xF0 and allowed[code_point])
            offset += byte_count
        matches[entry] = is_match


@kernel
def expand_ids(ids: Array, offsets: Array, values: Array, output: Array) -> tuple[int, int]:
    """Write `values[offsets[id]:offsets[id + 1]]` for each id, until `output` would overflow.

    Return the number of ids read and the number of values written.
    """
    written_count = 0
    for index in range(len(ids)):
        if index + _PREFETCH_DISTANCE < len(ids):
            prefetch(offsets, ids[index + _PREFETCH_DISTANCE])
        start, end = offsets[U64(ids[index])], offsets[U64(ids[index] + 1)]
        if written_count + end - start > len(output):
            return index, written_count
        if end - start == 1:
            output[U64(written_count)] = values[U64(start)]
        else:
            for step in range(end - start):
                output[U64(written_count + step)] = values[U64(start + step)]
        written_count += end - start
    return len(ids), written_count
