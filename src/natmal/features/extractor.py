"""Feature extraction: one block of n-gram counts for each kind of feature."""

import html
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from natmal.errors import InputError
from natmal.features.ngram_vectorizer import NGramLimits, NGramVectorizer
from natmal.features.symbol_tables import CharacterTable, SymbolTable, TextPrefixes, WordTable
from natmal.features.term_counts import CsrMatrix
from natmal.parameters import format_parameter_name
from natmal.text.text_batch import TextBatch
from natmal.text.tokenizer import Tokenizer
from natmal.text.validation import convert_to_text

_PREFIX_LENGTH = 4  # in words


def _keep_texts(texts: TextBatch, tokenizer: Tokenizer) -> TextBatch:
    return texts


def _extract_prefixes(texts: TextBatch, tokenizer: Tokenizer) -> TextBatch:
    if texts.has_tokens:
        return TextPrefixes([tokens[:_PREFIX_LENGTH] for tokens in texts.items], has_tokens=True)
    lines = texts.items
    if tokenizer.strips_markup:
        # Tags must not count as words. Escaping keeps the tokenizer from stripping decoded text.
        lines = [
            html.escape(tokenizer.strip_markup(convert_to_text(line)), quote=False)
            if "<" in line or "&" in line
            else line
            for line in lines
        ]
    return TextPrefixes(
        [" ".join(line.split(None, _PREFIX_LENGTH)[:_PREFIX_LENGTH]) for line in lines]
    )


def _add_boundary_markers(texts: TextBatch, tokenizer: Tokenizer) -> TextBatch:
    return TextBatch([f"⟨ {text} ⟩" for text in texts.lines])


@dataclass(frozen=True)
class FeatureKind:
    """The type of a block's symbol table, its preprocessing, and the format of a feature name."""

    table_type: type[SymbolTable]
    preprocess: Callable[[TextBatch, Tokenizer], TextBatch]
    name_format: str


# Model files store these keys, so neither they nor their meanings can change.
FEATURE_KINDS = {
    "words": FeatureKind(WordTable, _keep_texts, "{}"),
    "opening": FeatureKind(WordTable, _extract_prefixes, "^{}"),
    "characters": FeatureKind(CharacterTable, _keep_texts, "[{}]"),
    "framed": FeatureKind(CharacterTable, _add_boundary_markers, "[{}]"),
}


@dataclass(frozen=True)
class FeatureExtractor:
    """A tokenizer, and a vectorizer for each block of features by the name of its kind."""

    tokenizer: Tokenizer
    blocks: dict[str, NGramVectorizer]

    @classmethod
    def fit_transform(
        cls,
        limits: Mapping[str, NGramLimits],
        texts: TextBatch,
        tokenizer: Tokenizer,
        thread_count: int,
    ) -> tuple[FeatureExtractor, list[CsrMatrix]]:
        """Return an extractor fitted to `texts`, and their count matrix for each kind in `limits`.

        Raises
        ------
        InputError
            If no n-gram satisfies the limits.
        """

        def fit_block(kind: str, inputs: TextBatch) -> tuple[NGramVectorizer, CsrMatrix]:
            table_type = FEATURE_KINDS[kind].table_type
            return NGramVectorizer.fit_transform(
                table_type, limits[kind], inputs, tokenizer, thread_count
            )

        results = _map_blocks(fit_block, list(limits), texts, tokenizer, thread_count)
        blocks = {kind: vectorizer for kind, (vectorizer, _) in zip(limits, results, strict=True)}
        if not any(vectorizer.column_count for vectorizer in blocks.values()):
            raise InputError(
                "The texts have no words or n-grams to count. They may be empty or too short, or "
                f"a limit such as {format_parameter_name('min_df')} excludes every n-gram."
            )
        return cls(tokenizer, blocks), [counts for _, counts in results]

    def transform(self, texts: TextBatch, thread_count: int) -> list[CsrMatrix]:
        """Return the count matrix of `texts` for each block."""

        def transform_block(kind: str, inputs: TextBatch) -> CsrMatrix:
            return self.blocks[kind].transform(inputs, self.tokenizer, thread_count)

        return _map_blocks(transform_block, list(self.blocks), texts, self.tokenizer, thread_count)


def _map_blocks[Result](
    function: Callable[[str, TextBatch], Result],
    kinds: list[str],
    texts: TextBatch,
    tokenizer: Tokenizer,
    thread_count: int,
) -> list[Result]:
    """Call `function` for each kind, with the texts preprocessed for that kind.

    Character blocks run on a second thread. A user's tokenizer stays on the calling thread.
    """

    def process_block(kind: str) -> Result:
        return function(kind, FEATURE_KINDS[kind].preprocess(texts, tokenizer))

    if thread_count == 1 or len(kinds) == 1 or not texts.is_large:
        return list(map(process_block, kinds))
    with ThreadPoolExecutor(1) as executor:
        character_kinds = [
            kind for kind in kinds if FEATURE_KINDS[kind].table_type is CharacterTable
        ]
        futures = {kind: executor.submit(process_block, kind) for kind in character_kinds}
        results = {kind: process_block(kind) for kind in kinds if kind not in futures}
        return [futures[kind].result() if kind in futures else results[kind] for kind in kinds]
