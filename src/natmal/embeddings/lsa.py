"""LSA: the truncated SVD of the TF-IDF matrix of documents and terms (Deerwester et al. 1990)."""

from __future__ import annotations

import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from natmal.base import accept_keyword_aliases
from natmal.embeddings.base import EmbeddingModel, create_vectors
from natmal.embeddings.training.reading import check_context_fraction
from natmal.embeddings.training.run import TrainingRun
from natmal.embeddings.training.trainer import check_memory
from natmal.errors import InputError, NatmalWarning, TrainingError
from natmal.features.term_counts import CsrMatrix
from natmal.features.tfidf import apply_tfidf, compute_idf
from natmal.io.files import PathLike
from natmal.parameters import create_integer_constraint, document_parameters
from natmal.utils.arrays import Float32Array, Int32Array, Matrix
from natmal.utils.parallel import map_jobs
from natmal.utils.resources import resolve_thread_count
from natmal.vectors import search
from natmal.vectors.storage.vector_data import LsaParameters
from natmal.vectors.vectors import Neighbors, Vectors

if TYPE_CHECKING:
    from natmal.text.text_batch import TextBatch

_BLOCK_ID_COUNT = 1 << 18
_ZERO_TOLERANCE = 1e-5  # In a unit vector, a smaller weight is rounding error.


@document_parameters
@dataclass(kw_only=True, eq=False)
class LSA(EmbeddingModel):
    """Word and document vectors by latent semantic analysis. Each line or row is a document.

    Parameters
    ----------
    {parameters}

    Attributes
    ----------
    vectors : Vectors
        The word vectors. `wv` is gensim's name for them.
    document_vectors : ndarray of shape (n_documents, dim)
        The vectors of the training documents.
    singular_values : ndarray of shape (dim,)
        The singular values, in descending order.
    summary : str
        The number of tokens read and of words kept.

    Examples
    --------
    >>> model = LSA(dim=2, min_count=1).fit(["the cat sat", "stocks fell", "the cat ran"])
    >>> model.transform(["the cat fell"]).shape
    (1, 2)
    """

    _tfidf_blocks = None  # Of the training documents, until `document_vectors` replaces them.
    _document_vectors = None

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Load a saved model. It supports everything except `document_vectors`.

        Parameters
        ----------
        path : path-like
            A .safetensors file that an LSA model wrote.

        Returns
        -------
        LSA
            The fitted model.

        Raises
        ------
        InputError
            If the file is corrupt or is not an LSA model.
        """
        vectors = Vectors.load(path)
        if vectors.latent is None:
            raise InputError(
                f"{path} is not an LSA model. Train with --method lsa, and save as .safetensors."
            )
        vectors.check_finite()
        model = cls(dim=len(vectors.latent.singular_values))
        model._vectors = vectors
        return model

    @property
    def singular_values(self) -> Float32Array:
        """The singular values in descending order, with zeros beyond the rank of the matrix."""
        return self._lsa_parameters.singular_values

    @property
    def document_vectors(self) -> Matrix:
        """One row per training document, including empty ones."""
        vectors = self.vectors
        if self._document_vectors is None:
            if self._tfidf_blocks is None:
                raise TrainingError(
                    "A model file stores no document vectors. Pass the documents to transform."
                )
            self._document_vectors = self._project_blocks(self._tfidf_blocks, vectors)
            self._tfidf_blocks = None
        return self._document_vectors

    @accept_keyword_aliases(X="texts")
    def transform(self, texts: Iterable[Any] | Path) -> Matrix:
        """Fold documents into the latent space.

        Parameters
        ----------
        texts : iterable or pathlib.Path
            Texts, token lists, a data frame, or a file with a text per line or row. Also `X`.

        Returns
        -------
        ndarray of shape (n_texts, dim)
            One row per document. One with no known word gives a zero vector and a warning.
        """
        from natmal.text.text_batch import TextBatch

        vectors, thread_count = self.vectors, resolve_thread_count(self.threads)
        documents = TextBatch.from_source(texts, self)
        if not len(documents):
            return np.zeros((0, vectors.dim), np.float32)
        idf = self._lsa_parameters.idf
        id_blocks = _split_documents(_encode_known_words(documents, vectors, thread_count))
        blocks = map_jobs(
            lambda ids: _convert_to_tfidf(_count_terms(ids, len(idf)), idf), id_blocks, thread_count
        )
        if unknown_count := sum(map(bool, documents.items)) - _count_nonempty_rows(blocks):
            message = f"Returned zero vectors for documents with no known word: {unknown_count:,}."
            warnings.warn(message, NatmalWarning, stacklevel=3)
        return self._project_blocks(blocks, vectors)

    def top_terms(self, topn: int = 10) -> list[Neighbors]:
        """Return the words with the largest absolute weights in each component.

        Parameters
        ----------
        topn : int, default=10
            The maximum number of words per component.

        Returns
        -------
        list of list of (str, float)
            For each component, words and their signed weights.
        """
        create_integer_constraint(1).check("topn", topn)
        words, terms = self.vectors.words, []
        components = self._lsa_parameters.convert_to_components(self.vectors.matrix)
        for column, scale in zip(components.T, self._component_scales, strict=True):
            weights = column * scale
            rows = search.select_top_k(np.abs(weights), topn)[0].tolist()
            nonzero_rows = [row for row in rows if abs(weights[row]) > _ZERO_TOLERANCE]
            terms.append([(words[row], float(weights[row])) for row in nonzero_rows])
        return terms

    @property
    def _method_name(self) -> str:
        return "lsa"

    def _train(self, run: TrainingRun[Self]) -> Vectors:
        from natmal.features import svd

        if run.output_format != "safetensors":
            warnings.warn(
                f"The {run.output_format} format stores the word vectors only. To list top terms "
                "or fold in documents later, save as .safetensors.",
                NatmalWarning,
                stacklevel=4,
            )
        word_count, dim = len(run.corpus.vocabulary), int(run.parameters.dim)
        thread_count = resolve_thread_count(run.parameters.threads)
        check_memory(svd.estimate_memory(word_count, dim), word_count, dim)
        check_context_fraction(run.corpus)
        self._tfidf_blocks = self._document_vectors = None
        id_blocks = _split_documents(run.corpus.ids)
        blocks = map_jobs(lambda ids: _count_terms(ids, word_count), id_blocks, thread_count)
        idf = _compute_block_idf(blocks, word_count)
        map_jobs(lambda block: _convert_to_tfidf(block, idf), blocks, thread_count)
        singular_values, matrix = svd.compute_svd(blocks, dim, run.rng, thread_count)
        matrix *= np.sqrt(singular_values)
        self._tfidf_blocks = blocks
        lsa_parameters = LsaParameters(idf, singular_values)
        return create_vectors(run, matrix, {"method": "lsa"}, lsa_parameters=lsa_parameters)

    @property
    def _lsa_parameters(self) -> LsaParameters:
        lsa_parameters = self.vectors.latent
        assert lsa_parameters is not None
        return lsa_parameters

    @property
    def _component_scales(self) -> Float32Array:
        """The factors that convert the columns of the word vectors to unit singular vectors."""
        values = self.singular_values
        return np.where(values > 0, values, np.inf).astype(np.float32) ** np.float32(-0.5)

    def _project_blocks(self, blocks: list[Any], vectors: Vectors) -> Matrix:
        offsets = np.cumsum([0, *(block.shape[0] for block in blocks)])
        matrix, scales = np.empty((offsets[-1], vectors.dim), np.float32), self._component_scales
        lsa_parameters = self._lsa_parameters

        def project_block(index: int) -> None:
            rows = lsa_parameters.convert_to_components(blocks[index] @ vectors.matrix)
            rows *= scales
            start, end = offsets[index : index + 2]
            matrix[start:end] = lsa_parameters.convert_from_components(rows)

        map_jobs(project_block, range(len(blocks)), resolve_thread_count(self.threads))
        return matrix


def _encode_known_words(texts: TextBatch, vectors: Vectors, thread_count: int) -> Int32Array:
    """Convert `texts` to row indices of `vectors`, with -1 after each. Skip unknown words."""
    from natmal.text.corpus_encoder import encode_in_memory
    from natmal.text.id_mapping import DROP
    from natmal.text.interner import NEWLINE_ID

    tokenizer = vectors.tokenizer
    if tokenizer.phrases:
        texts = texts.from_source(tokenizer.tokenize(texts.items))
    interner, blocks, id_mapping = encode_in_memory(texts, tokenizer, thread_count)
    token_ids = np.setdiff1d(id_mapping.values, [NEWLINE_ID])
    indices = vectors.indices(interner.get_tokens(token_ids))
    rows = np.full(len(interner), DROP, np.int32)
    rows[token_ids[indices >= 0]], rows[NEWLINE_ID] = indices[indices >= 0], -1
    return np.concatenate(list(id_mapping.compose_mapping(rows).map_blocks(blocks)))


def _split_documents(ids: Int32Array) -> list[Int32Array]:
    """Split `ids` into blocks of whole documents."""
    offsets = []
    for start in range(0, len(ids), _BLOCK_ID_COUNT):
        ends = np.flatnonzero(ids[start : start + _BLOCK_ID_COUNT] < 0)
        offsets += (start + ends[-1:] + 1).tolist()
    return np.split(ids, offsets[:-1])


def _count_terms(ids: Int32Array, word_count: int) -> Any:
    from natmal.kernels.term_counts import count_terms

    counts, indices, indptr = count_terms(ids, word_count)
    return CsrMatrix(counts.astype(np.float32), indices.copy(), indptr, word_count).to_scipy()


def _count_nonempty_rows(blocks: list[Any]) -> int:
    return sum(int(np.count_nonzero(np.diff(block.indptr))) for block in blocks)


def _compute_block_idf(blocks: list[Any], word_count: int) -> Float32Array:
    """Apply scikit-learn's smoothed formula, except that empty documents are not counted."""
    document_count = _count_nonempty_rows(blocks)
    if document_count < 2:
        raise TrainingError(
            "LSA compares documents, and this corpus has only one. A line or row is a document: "
            "put each on its own line, or choose another method."
        )
    frequencies = sum(np.bincount(block.indices, minlength=word_count) for block in blocks)
    return compute_idf(np.asarray(frequencies), document_count).astype(np.float32)


def _convert_to_tfidf(counts: Any, idf: Float32Array) -> Any:
    """Overwrite the CSR `counts` with TF-IDF weights, in L2-normalized rows."""
    apply_tfidf(counts.data, counts.indices, counts.indptr, idf)
    return counts
