"""`Vectors`: an immutable table of word vectors, with its queries."""

from __future__ import annotations

import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, cast, overload

import numpy as np
from numpy.typing import ArrayLike

from natmal.errors import InputError, NatmalWarning, SettingError
from natmal.io.files import PathLike
from natmal.io.mapped_file import MappedFile
from natmal.parameters import create_integer_constraint
from natmal.text.tokenizer import NORMALIZING_KINDS, Tokenizer, TokenizerFunction
from natmal.utils.arrays import Array, Int64Array, Matrix
from natmal.vectors import search
from natmal.vectors.formats import registry
from natmal.vectors.query import (
    Key,
    Term,
    Terms,
    convert_id,
    convert_ids,
    convert_to_term_list,
    is_integer_id,
    resolve_weighted_terms,
)
from natmal.vectors.storage.key_index import KeyIndex, TokenIndex
from natmal.vectors.storage.matrix_storage import DenseStorage, Storage, create_storage
from natmal.vectors.storage.subwords import Subwords
from natmal.vectors.storage.vector_data import LsaParameters, VectorData

if TYPE_CHECKING:
    from natmal.datasets.word_pairs import Pairs
    from natmal.vectors.alignment import Alignment
    from natmal.vectors.evaluation.scores import Score

ANALOGY_LIMIT = 30_000
_VALIDATION_BLOCK_ROW_COUNT = 64
_TOPN_CONSTRAINT = create_integer_constraint(0)

type Neighbors = list[tuple[str, float]]


class Vectors:
    """An immutable table of words and their vectors.

    Wherever a method takes a word, it also takes an integer id, which stands for its decimal
    string. Results contain the strings.

    Parameters
    ----------
    words : iterable of str or int
        Distinct keys, in row order.
    matrix : array-like of shape (word_count, dim)
        The vectors, which are converted to float32.
    counts : array-like of shape (word_count,) or None, default=None
        The frequency of each word.
    tokenizer : Tokenizer or None, default=None
        The tokenizer of the training text. None splits at whitespace.
    settings : mapping or None, default=None
        A JSON-serializable record of the training.
    subwords : Subwords or None, default=None
        The n-gram vectors of a fastText model, which give out-of-vocabulary words a vector.
    latent : LsaParameters or None, default=None
        The IDF weights and singular values of an LSA model.
    copy : bool, default=True
        Whether to copy `matrix` and `counts`. If False, the matrix may have padded rows, is
        validated on first use, and must not be modified afterward.

    Attributes
    ----------
    tokenizer : Tokenizer
        Tokenizes the input of `embed` and normalizes query words.
    settings : dict
        The record of the training.
    subwords : Subwords or None
        The n-gram vectors.
    latent : LsaParameters or None
        The state of an LSA model.

    Raises
    ------
    InputError
        If a word is repeated, the shapes do not match, or a number is not finite.

    Examples
    --------
    >>> vectors = Vectors(["cat", "dog", "car"], [[1, 0], [1, 0], [0, 1]])
    >>> vectors["cat"].tolist(), "dog" in vectors, len(vectors)
    ([1.0, 0.0], True, 3)
    >>> vectors.most_similar("cat", topn=1)
    [('dog', 1.0)]
    """

    def __init__(
        self,
        words: Iterable[str | int],
        matrix: ArrayLike | Storage,
        *,
        counts: ArrayLike | None = None,
        tokenizer: Tokenizer | None = None,
        settings: Mapping[str, Any] | None = None,
        subwords: Subwords | None = None,
        latent: LsaParameters | None = None,
        copy: bool = True,
    ) -> None:
        self.subwords, self.latent = subwords, latent
        self.tokenizer = tokenizer or Tokenizer("space")
        self.settings = dict(settings or {})
        self._keys = KeyIndex(words, self.tokenizer.normalize_word)
        if isinstance(matrix, Storage):
            self._storage = matrix
        else:
            self._storage = DenseStorage(_convert_to_read_only("matrix", matrix, np.float32, copy))
        values = self._storage.values
        # Indexing a dense array directly saves a call in single-word lookups.
        self._rows = values if isinstance(self._storage, DenseStorage) else self._storage
        self._mapped_file: MappedFile | None = None
        self._counts = (
            None if counts is None else _convert_to_read_only("counts", counts, np.int64, copy)
        )
        if values.ndim != 2 or len(values) != len(self) or not self.dim:
            raise InputError(
                f"The matrix needs a row for each of the {len(self):,} words, "
                f"but its shape is {values.shape}."
            )
        if self._counts is not None and self._counts.shape != (len(self),):
            raise InputError(
                f"counts needs one number for each of the {len(self):,} words, "
                f"but its shape is {self._counts.shape}."
            )
        self._is_block_finite = bytearray(len(self) // _VALIDATION_BLOCK_ROW_COUNT + 1)
        if copy and matrix is not self._storage:  # loading a mapped file must not read all of it
            self.check_finite()

    @classmethod
    def load(
        cls,
        path: PathLike,
        limit: int | None = None,
        *,
        encoding: str = "utf-8",
        mmap: bool | None = None,
    ) -> Vectors:
        """Load a vector file, whose format is detected from its content.

        Parameters
        ----------
        path : path-like
            A natmal, word2vec, GloVe or fastText file, which may be compressed.
        limit : int or None, default=None
            Load only the first `limit` words.
        encoding : str, default="utf-8"
            The encoding of the words in a third-party file.
        mmap : bool or None, default=None
            Whether to memory-map an uncompressed natmal or fastText file. None maps a file that is
            larger than 256 MiB. A mapped file must not be overwritten in place.

        Returns
        -------
        Vectors
            The content of the file.

        Raises
        ------
        InputError
            If the file is unreadable, corrupt, or not a vector file.

        Examples
        --------
        >>> vectors = Vectors.load("wiki.safetensors", limit=50_000)  # doctest: +SKIP
        """
        return cls.from_data(registry.read_vectors(path, limit, encoding, mmap)[1])

    @classmethod
    def from_data(cls, data: VectorData) -> Vectors:
        """Create vectors from the result of a format reader, without copying.

        Parameters
        ----------
        data : VectorData
            The content of a vector file.

        Returns
        -------
        Vectors
            Vectors that share the arrays of `data`.
        """
        vectors = cls(
            data.words,
            data.matrix if data.scales is None else create_storage(data.matrix, data.scales),
            counts=data.counts,
            tokenizer=None if data.tokenizer is None else Tokenizer.from_dict(data.tokenizer),
            settings=data.settings,
            subwords=data.subwords,
            latent=data.latent,
            copy=False,
        )
        vectors._mapped_file = data.mapped_file
        return vectors

    def save(self, path: PathLike, format: str | None = None, *, dtype: str = "float32") -> None:
        """Write the vectors atomically.

        Parameters
        ----------
        path : path-like
            The output file. A final .gz, .bz2, .xz or .zst compresses it.
        format : str or None, default=None
            "safetensors", "word2vec-binary", "word2vec-text", "glove", "fasttext" or "projector".
            None selects word2vec's formats for .bin, .vec and .txt, and otherwise safetensors.
        dtype : {"float32", "float16", "int8"}, default="float32"
            The type of the stored numbers. Only safetensors supports float16 and int8.

        Raises
        ------
        OutputError
            If the file cannot be written, or the format cannot store a word or a number.

        Examples
        --------
        >>> vectors.save("small.safetensors", dtype="int8")  # doctest: +SKIP
        """
        format = registry.resolve_output_format(path, format, dtype)
        self.check_finite()
        data = VectorData(
            self._keys.words,
            self._storage[:],
            counts=self.counts,
            tokenizer=self.tokenizer.to_dict(),
            settings=self.settings,
            dtype=dtype,
            latent=self.latent,
        )
        if self.subwords and registry.check_subword_support(format, self.subwords):
            self._verify_subwords()
            data.subwords = self.subwords
        registry.WRITERS[format](path, data)

    def replace_fields(self, *, copy: bool = True, **changes: Any) -> Vectors:
        """Return new vectors that differ in the specified constructor arguments.

        LSA state depends on the row order and the axes. If `words` or `matrix` is replaced and
        `latent` is not specified, the result has no LSA state, and a warning is issued.

        Parameters
        ----------
        copy : bool, default=True
            Whether to copy a new `matrix`, as in the constructor.
        **changes
            New values of `words`, `matrix`, `counts`, `tokenizer`, `settings`, `subwords` or
            `latent`.

        Returns
        -------
        Vectors
            Vectors that share their other fields with these.

        Examples
        --------
        >>> vectors = Vectors(["cat"], [[3, 4]], counts=[7])
        >>> vectors.replace_fields(matrix=vectors.get_normed_vectors()).counts.tolist()
        [7]
        """
        if self.latent and "latent" not in changes and changes.keys() & {"words", "matrix"}:
            warnings.warn(
                "The transformed vectors are not LSA's singular vectors, so the result has no LSA "
                "state. Use the original model to list topics and to transform documents.",
                NatmalWarning,
                skip_file_prefixes=(str(Path(__file__).parents[1]),),
            )
            changes["latent"] = None
        fields: dict[str, Any] = {
            "words": self._keys.words,
            "matrix": self._storage,
            "counts": self.counts,
            "tokenizer": self.tokenizer,
            "settings": self.settings,
            "subwords": self.subwords,
            "latent": self.latent,
        }
        vectors = type(self)(**fields | changes, copy=copy)
        shares_subwords = self.subwords is not None and vectors.subwords is self.subwords
        if shares_subwords or np.may_share_memory(vectors._storage.values, self._storage.values):
            vectors._mapped_file = self._mapped_file
        return vectors

    @property
    def words(self) -> Sequence[str]:
        """The keys, in row order."""
        return self._keys.words

    @property
    def key_to_index(self) -> Mapping[str, int]:
        """A read-only mapping from each key to its row."""
        return MappingProxyType(self._keys.rows)

    @property
    def matrix(self) -> Matrix:
        """The read-only float32 matrix. For an int8 file, it is computed on first use and kept."""
        if self._mapped_file:
            self._mapped_file.poll_unmodified()
        view = self._float32_matrix.view()
        view.flags.writeable = False  # a write would invalidate the cached norms
        return view

    @property
    def counts(self) -> Int64Array | None:
        """The frequency of each word, or None if it is unknown."""
        return self._counts

    @property
    def dim(self) -> int:
        """The number of dimensions."""
        return int(self._storage.values.shape[1])

    index_to_key, vectors, vector_size = words, matrix, dim  # gensim's names

    def __len__(self) -> int:
        return len(self.words)

    def __iter__(self) -> Iterator[str]:
        return iter(self.words)

    def __contains__(self, word: object) -> bool:
        if isinstance(word, str):
            return self._keys.find_row(word) is not None
        return is_integer_id(word) and convert_id(word) in self

    def __getitem__(self, words: Key | Iterable[Key]) -> Matrix:
        """Return a copy of the vector of a word, or a matrix for a list of words."""
        if isinstance(words, str) or not isinstance(words, Iterable):
            return self._resolve_term(words).copy()
        return self._resolve_terms(words)[0]

    def __repr__(self) -> str:
        return f"<Vectors: {len(self):,} words, {self.dim} dimensions>"

    def index(self, word: Key) -> int:
        """Return the row of a word.

        Parameters
        ----------
        word : str or int
            An exact key has priority. Otherwise the word is normalized as in training.

        Returns
        -------
        int
            The row index.

        Raises
        ------
        UnknownWordError
            If the word is not in the vocabulary.

        Examples
        --------
        >>> Vectors(["cat", "dog"], [[1], [2]]).index("dog")
        1
        """
        key = word if isinstance(word, str) else _convert_to_keys([word])[0]
        row = self._keys.find_row(key)
        if row is None:
            raise self._keys.create_unknown_word_error(key)
        return row

    def indices(self, words: Iterable[Key]) -> search.IndexArray:
        """Return the rows of several words.

        Parameters
        ----------
        words : iterable of str or int
            The words, which are matched as in `index`.

        Returns
        -------
        ndarray of shape (word_count,)
            The row of each word, or -1 for an unknown word.

        Examples
        --------
        >>> Vectors(["cat", "dog"], [[1], [2]]).indices(["dog", "emu"]).tolist()
        [1, -1]
        """
        return self._keys.find_rows(_convert_to_keys(words))

    def compose(self, words: Iterable[Key]) -> Matrix:
        """Return the mean of each word's n-gram vectors.

        Parameters
        ----------
        words : iterable of str or int
            The words, in or out of the vocabulary.

        Returns
        -------
        ndarray of shape (word_count, dim)
            The means. A row is zero if the model has none of the word's n-grams.

        Examples
        --------
        >>> Vectors.load("fasttext.safetensors").compose(["riverbanks"])  # doctest: +SKIP
        """
        normalized_words = list(map(self.tokenizer.normalize_word, _convert_to_keys(words)))
        if self.subwords is None:
            return np.zeros((len(normalized_words), self.dim), np.float32)
        self._check_file_unmodified()
        return self.subwords.compose_words(normalized_words)

    def similarity(self, first: Term, second: Term) -> float:
        """Return the cosine similarity of two words or vectors.

        Parameters
        ----------
        first, second : str, int or ndarray of shape (dim,)
            The words or vectors.

        Returns
        -------
        float
            The similarity, which is 0 if either vector is zero.

        Raises
        ------
        UnknownWordError
            If a word has no vector.

        Examples
        --------
        >>> Vectors(["cat", "dog"], [[1, 0], [3, 4]]).similarity("cat", "dog")
        0.6
        """
        return search.compute_cosine(self._resolve_term(first), self._resolve_term(second))

    @overload
    def most_similar(
        self,
        positive: Terms = None,
        negative: Terms = None,
        topn: int = 10,
        *,
        restrict_vocab: int | None = None,
    ) -> Neighbors: ...
    @overload
    def most_similar(
        self,
        positive: Terms = None,
        negative: Terms = None,
        *,
        topn: None,
        restrict_vocab: int | None = None,
    ) -> Matrix: ...
    def most_similar(
        self,
        positive: Terms = None,
        negative: Terms = None,
        topn: int | None = 10,
        *,
        restrict_vocab: int | None = None,
    ) -> Neighbors | Matrix:
        """Return the nearest words to the sum of `positive` minus `negative` (3CosAdd).

        Parameters
        ----------
        positive, negative : term, iterable of terms, mapping or None, default=None
            A term is a word, an integer id, a float vector, or a (term, weight) tuple. A mapping
            has a weight for each word. The query words are excluded from the result.
        topn : int or None, default=10
            Maximum number of neighbors. None returns the similarity of every word.
        restrict_vocab : int or None, default=None
            Search only the first `restrict_vocab` rows. None searches all rows.

        Returns
        -------
        list of (str, float) or ndarray of shape (word_count,)
            Words and cosine similarities in descending order, or an array if `topn` is None.

        Raises
        ------
        UnknownWordError
            If a query word has no vector.
        InputError
            If the terms cancel out.

        Examples
        --------
        >>> vectors = Vectors(["man", "woman", "king", "queen"], [[1, 0], [1, 1], [3, 0], [3, 2]])
        >>> vectors.most_similar(["king", "woman"], ["man"], topn=1)[0][0]
        'queen'
        """
        terms, weights = resolve_weighted_terms(positive, negative)
        vectors, rows = self._resolve_terms(terms)
        # As in gensim, the vector of a word is normalized and a raw vector is not.
        query = search.combine_terms(vectors, weights, [isinstance(term, str) for term in terms])
        scores = search.compute_cosines(query, *self._get_candidates(restrict_vocab))[0]
        if topn is None:
            np.clip(scores, -1, 1, out=scores)
            return cast(Matrix, scores)
        return self._select_neighbors(scores, rows, topn, max_magnitude=1.0)

    def most_similar_cosmul(
        self,
        positive: Terms = None,
        negative: Terms = None,
        topn: int | None = 10,
        *,
        restrict_vocab: int | None = None,
    ) -> Any:
        """Return the words with the highest multiplicative analogy score (3CosMul).

        Parameters
        ----------
        positive, negative : term, iterable of terms, mapping or None, default=None
            The terms, as in `most_similar`. Raw vectors are normalized too.
        topn : int or None, default=10
            Maximum number of words. None returns the score of every word.
        restrict_vocab : int or None, default=None
            Search only the first `restrict_vocab` rows. None searches all rows.

        Returns
        -------
        list of (str, float) or ndarray of shape (word_count,)
            Words and scores in descending order, or an array if `topn` is None.

        Raises
        ------
        UnknownWordError
            If a query word has no vector.

        Examples
        --------
        >>> vectors = Vectors(["man", "woman", "king", "queen"], [[1, 0], [1, 1], [3, 0], [3, 2]])
        >>> vectors.most_similar_cosmul(["king", "woman"], ["man"], topn=1)[0][0]
        'queen'
        """
        terms, weights = resolve_weighted_terms(positive, negative)
        vectors, rows = self._resolve_terms(terms)
        scores = search.compute_cosmul_scores(
            search.normalize_rows(vectors), weights, *self._get_candidates(restrict_vocab)
        )
        if topn is None:
            return scores
        return self._select_neighbors(scores, rows, topn, max_magnitude=np.inf)

    def nearest(
        self, queries: Iterable[Term], topn: int = 10, *, restrict_vocab: int | None = None
    ) -> list[Neighbors]:
        """Return the nearest neighbors of each query, faster than a loop over `most_similar`.

        Parameters
        ----------
        queries : iterable of str, int or ndarray of shape (dim,)
            Query words or vectors. A query word is excluded from its own result.
        topn : int, default=10
            Maximum number of neighbors per query.
        restrict_vocab : int or None, default=None
            Search only the first `restrict_vocab` rows. None searches all rows.

        Returns
        -------
        list of list of (str, float)
            For each query, words and cosine similarities in descending order.

        Raises
        ------
        UnknownWordError
            If a query word has no vector.

        Examples
        --------
        >>> Vectors(["cat", "dog", "car"], [[1, 0], [1, 0], [0, 1]]).nearest(["cat", "dog"], 1)
        [[('dog', 1.0)], [('cat', 1.0)]]
        """
        vectors, rows = self._resolve_terms(convert_to_term_list(queries))
        _TOPN_CONSTRAINT.check("topn", topn)
        rankings = search.find_nearest_rows(
            search.normalize_rows(vectors), *self._get_candidates(restrict_vocab), topn + 1
        )
        return [
            self._convert_ranking(ranking, [row], topn)
            for ranking, row in zip(rankings, rows, strict=True)
        ]

    def doesnt_match(self, words: Iterable[Key]) -> str:
        """Return the word that is least similar to the mean of the normalized vectors.

        Parameters
        ----------
        words : iterable of str or int
            The candidates.

        Returns
        -------
        str
            The outlier.

        Raises
        ------
        UnknownWordError
            If a word has no vector.

        Examples
        --------
        >>> vectors = Vectors(["cat", "dog", "car"], [[1, 0], [1, 0], [0, 1]])
        >>> vectors.doesnt_match(["cat", "dog", "car"])
        'car'
        """
        candidates = _convert_to_nonempty_list("words", words)
        vectors = search.normalize_rows(self._resolve_terms(candidates)[0])
        similarities: list[float] = (vectors @ vectors.sum(axis=0)).tolist()
        return min(zip(similarities, candidates, strict=True))[1]

    def embed(
        self,
        texts: Iterable[Any],
        weighting: str = "mean",
        *,
        tokenizer: str | TokenizerFunction | None = None,
    ) -> Matrix:
        """Return the weighted mean of the word vectors of each text.

        If the model's tokenizer does not normalize text, as in a third-party file, an unknown
        token is looked up again without its surrounding punctuation, and then in lower case.

        Parameters
        ----------
        texts : iterable of str or of token lists
            The texts.
        weighting : {"mean", "sif"}, default="mean"
            Uniform weights, or smooth inverse frequency, which downweights frequent words.
        tokenizer : {"words", "space", "kiwi"}, callable or None, default=None
            How to split the texts. None uses the model's tokenizer.

        Returns
        -------
        ndarray of shape (text_count, dim)
            The text vectors. A text without a known word has a zero vector.

        Warns
        -----
        NatmalWarning
            If words without a vector were skipped.

        Examples
        --------
        >>> Vectors(["cat", "dog"], [[2, 0], [0, 4]]).embed(["Cat, dog!"]).tolist()
        [[1.0, 2.0]]
        """
        from natmal.vectors import pooling

        self.check_finite()
        return pooling.compute_text_means(
            pooling.override_tokenizer(self.tokenizer, tokenizer).tokenize(texts),
            self._keys if self.tokenizer.kind in NORMALIZING_KINDS else self._token_keys,
            self._storage,
            pooling.compute_word_weights(weighting, self.counts, len(self)),
            self.compose if self.subwords else None,
        )

    def evaluate(
        self, *sets: PathLike, limit: int | None = ANALOGY_LIMIT, **table_parameters: Any
    ) -> list[Score]:
        """Score the vectors on analogy and word similarity sets.

        Parameters
        ----------
        *sets : path-like
            Files, or the names "google-analogies", "wordsim353" and "simlex999". The default is
            those three.
        limit : int or None, default=30000
            Analogies use only the first `limit` words. None uses all words.
        encoding : str or None, default=None
            The encoding of the files. None detects it, as for the next three parameters.
        delimiter : str or None, default=None
            The cell separator: any string, "tab" or "space".
        header : bool or None, default=None
            Whether the first row contains column names.
        records_path : str or None, default=None
            The key of the records in nested JSON, such as "data.items".

        Returns
        -------
        list of Score
            The score, coverage and confidence interval for each set.

        Raises
        ------
        InputError
            If a set cannot be read.

        Examples
        --------
        >>> [score.name for score in Vectors(["cat"], [[1.0]]).evaluate()]
        ['google-analogies', 'wordsim353', 'simlex999']
        """
        from natmal.datasets.evaluation_sets import BUNDLED_SETS, AnalogySet, read_evaluation_set
        from natmal.io.tabular.parameters import TableParameters
        from natmal.vectors.evaluation.scores import score_analogy_set, score_similarity_set

        if limit is not None:
            create_integer_constraint(1).check("limit", limit)
        parameters = TableParameters(**table_parameters)
        datasets = [read_evaluation_set(path, parameters) for path in sets or BUNDLED_SETS]
        self.check_finite()
        normalize = self.tokenizer.normalize_word
        return [
            score_analogy_set(dataset, self.words[:limit], self._storage[:limit], normalize)
            if isinstance(dataset, AnalogySet)
            else score_similarity_set(dataset, self.words, self._storage, normalize, self.compose)
            for dataset in datasets
        ]

    def align(
        self, target: Vectors, pairs: Pairs | None = None, **table_parameters: Any
    ) -> Alignment[Vectors]:
        """Rotate these vectors into the space of `target`, by orthogonal Procrustes.

        Parameters
        ----------
        target : Vectors
            Vectors with at least as many dimensions.
        pairs : path-like, mapping, iterable of (str, str) or None, default=None
            The source and target words to fit. None uses the words of both vocabularies.
        encoding : str or None, default=None
            The encoding of a `pairs` file. None detects it, as for the next three parameters.
        delimiter : str or None, default=None
            The cell separator: any string, "tab" or "space".
        header : bool or None, default=None
            Whether the first row contains column names.
        records_path : str or None, default=None
            The key of the records in nested JSON, such as "data.items".

        Returns
        -------
        Alignment
            The rotated vectors, the rotation, and the similarity of each pair.

        Raises
        ------
        InputError
            If `target` has fewer dimensions, or there is no pair to fit.

        Warns
        -----
        NatmalWarning
            If there are fewer pairs than dimensions.

        Examples
        --------
        >>> source = Vectors(["cat", "dog"], [[1, 0], [0, 1]])
        >>> target = Vectors(["chat", "chien"], [[0, 1], [1, 0]])
        >>> aligned = source.align(target, {"cat": "chat", "dog": "chien"}).vectors
        >>> target.most_similar(aligned["cat"], topn=1)[0][0]
        'chat'
        """
        from natmal.io.tabular.parameters import TableParameters
        from natmal.vectors import alignment

        parameters = TableParameters(**table_parameters)
        if self.dim > target.dim:
            raise InputError(
                f"{self.dim} dimensions cannot be rotated into {target.dim}. Swap the two models."
            )
        self.check_finite()
        self._verify_subwords()
        target.check_finite()
        source_matrix, target_matrix = self._storage[:], target._storage[:]
        anchors, skipped_count = alignment.find_anchor_rows(
            self._keys, source_matrix, target._keys, target_matrix, pairs, parameters
        )
        rotation = alignment.fit_rotation(source_matrix, target_matrix, anchors)
        aligned = self.replace_fields(
            matrix=source_matrix @ rotation,
            subwords=self.subwords.apply_rotation(rotation) if self.subwords else None,
            latent=self.latent.apply_rotation(rotation) if self.latent else None,
            copy=False,
        )
        cosines = alignment.compute_anchor_cosines(aligned.matrix, target_matrix, anchors)
        return alignment.Alignment(aligned, rotation, anchors, cosines, skipped_count)

    def check_finite(self) -> None:
        """Validate the whole matrix. Searching and saving do this implicitly.

        Raises
        ------
        InputError
            If a number is NaN or infinite, or the memory-mapped file is corrupt or was modified.
        """
        self._check_file_unmodified()
        _ = self._norms

    # The remaining public methods have the names of gensim's KeyedVectors.

    @classmethod
    def load_word2vec_format(
        cls,
        fname: PathLike,
        *,
        binary: bool = False,
        no_header: bool = False,
        encoding: str = "utf-8",
        limit: int | None = None,
    ) -> Vectors:
        """Call `load` with gensim's parameters.

        Parameters
        ----------
        fname : path-like
            The file to load.
        binary, no_header : bool, default=False
            Ignored, since the format is detected from the content.
        encoding : str, default="utf-8"
            The encoding of the words.
        limit : int or None, default=None
            Load only the first `limit` words.

        Returns
        -------
        Vectors
            The content of the file.
        """
        return cls.load(fname, limit, encoding=encoding)

    def save_word2vec_format(self, fname: PathLike, *, binary: bool = False) -> None:
        """Save in one of word2vec's formats, regardless of the extension.

        Parameters
        ----------
        fname : path-like
            The output file.
        binary : bool, default=False
            Whether to write the binary format instead of text.
        """
        self.save(fname, "word2vec-binary" if binary else "word2vec-text")

    def get_vector(self, key: Key, norm: bool = False) -> Matrix:
        """Return a copy of the vector of a word.

        Parameters
        ----------
        key : str or int
            The word.
        norm : bool, default=False
            Whether to L2-normalize the vector.

        Returns
        -------
        ndarray of shape (dim,)
            The vector.
        """
        matrix = self[[key]]
        vector: Matrix = (search.normalize_rows(matrix) if norm else matrix)[0]
        return vector

    def get_normed_vectors(self) -> Matrix:
        """Return a copy of the matrix with L2-normalized rows.

        Returns
        -------
        ndarray of shape (word_count, dim)
            The normalized vectors. A zero row stays zero.
        """
        self.check_finite()
        return search.normalize_rows(self._storage[:])

    def similar_by_key(
        self, key: Term, topn: int = 10, restrict_vocab: int | None = None
    ) -> Neighbors:
        """Call `most_similar` with one word or vector.

        Parameters
        ----------
        key : str, int or ndarray of shape (dim,)
            The query.
        topn : int, default=10
            Maximum number of neighbors.
        restrict_vocab : int or None, default=None
            Search only the first `restrict_vocab` rows. None searches all rows.

        Returns
        -------
        list of (str, float)
            Words and cosine similarities in descending order.
        """
        return self.most_similar([key], topn=topn, restrict_vocab=restrict_vocab)

    similar_by_word = similar_by_vector = similar_by_key

    def distance(self, first: Term, second: Term) -> float:
        """Return the cosine distance of two words or vectors.

        Parameters
        ----------
        first, second : str, int or ndarray of shape (dim,)
            The words or vectors.

        Returns
        -------
        float
            1 minus `similarity`.
        """
        return 1 - self.similarity(first, second)

    def n_similarity(self, first: Iterable[Key], second: Iterable[Key]) -> float:
        """Return the cosine similarity of the mean vectors of two word lists.

        Parameters
        ----------
        first, second : iterable of str or int
            Nonempty lists of words.

        Returns
        -------
        float
            The similarity.
        """
        return self.similarity(
            self[_convert_to_nonempty_list("first", first)].mean(axis=0),
            self[_convert_to_nonempty_list("second", second)].mean(axis=0),
        )

    def most_similar_to_given(self, key: Term, choices: Iterable[Key]) -> str:
        """Return the word in `choices` that is most similar to `key`.

        Parameters
        ----------
        key : str, int or ndarray of shape (dim,)
            The query.
        choices : iterable of str or int
            The candidates.

        Returns
        -------
        str
            The nearest candidate.
        """
        candidates = _convert_to_nonempty_list("choices", choices)
        vectors = search.normalize_rows(self._resolve_terms([key, *candidates])[0])
        return candidates[int((vectors[1:] @ vectors[0]).argmax())]

    @cached_property
    def _float32_matrix(self) -> Matrix:
        if self._rows is not self._storage:
            return self._storage.values
        if self._mapped_file:
            self._mapped_file.verify_tensor(self._storage.values)
        return self._storage[:]

    @cached_property
    def _token_keys(self) -> KeyIndex:
        return TokenIndex(self._keys.words)

    @cached_property
    def _norms(self) -> Matrix:
        if self._mapped_file:
            from concurrent.futures import ThreadPoolExecutor

            # This is the first read of the whole matrix. The checksum takes about as long as the
            # norms, and both release the GIL.
            with ThreadPoolExecutor(1) as executor:
                verification = executor.submit(
                    self._mapped_file.verify_tensor, self._storage.values
                )
                norms = search.compute_storage_norms(self._storage)
                verification.result()
        else:
            norms = search.compute_storage_norms(self._storage)
        if len(non_finite_rows := np.flatnonzero(np.isnan(norms))):
            raise _create_non_finite_error(self.words[non_finite_rows[0]])
        return norms

    def _check_file_unmodified(self) -> None:
        if self._mapped_file:
            self._mapped_file.check_unmodified()

    def _verify_subwords(self) -> None:
        if self._mapped_file and self.subwords:
            self._mapped_file.verify_tensor(self.subwords.matrix)

    def _resolve_term(self, term: Term) -> Matrix:
        """Return the vector of one term. Only errors and raw vectors use the batched path."""
        if isinstance(term, str):
            if self._mapped_file:
                self._mapped_file.poll_unmodified()
            row = self._keys.find_row(term)
            if row is not None:
                block = row // _VALIDATION_BLOCK_ROW_COUNT
                if self._is_block_finite[block] or self._validate_block(block):
                    return self._rows[row]
            elif self.subwords:
                vector = self.subwords.compose_word(self.tokenizer.normalize_word(term))
                if vector is not None:
                    return vector
        elif is_integer_id(term):
            return self._resolve_term(convert_id(term))
        return self._resolve_terms([term])[0][0]  # type: ignore[no-any-return]

    def _validate_block(self, block: int) -> bool:
        start = block * _VALIDATION_BLOCK_ROW_COUNT
        is_finite = bool(np.isfinite(self._rows[start : start + _VALIDATION_BLOCK_ROW_COUNT]).all())
        self._is_block_finite[block] = is_finite
        return is_finite

    def _resolve_terms(self, terms: Iterable[Term]) -> tuple[Matrix, list[int | None]]:
        """Return the vector of each term, and its row if it is in the vocabulary."""
        self._check_file_unmodified()
        terms = list(terms)
        rows = self._keys.find_terms(terms)
        if None in rows:
            if any(map(is_integer_id, terms)):
                return self._resolve_terms(convert_ids(terms))
            vectors = self._resolve_mixed_terms(terms, rows)
        else:
            vectors = self._rows[np.array(rows, np.intp)]
        if not np.isfinite(vectors).all():
            term = terms[np.isfinite(vectors).all(axis=1).argmin()]
            raise _create_non_finite_error(term if isinstance(term, str) else None)
        return vectors, rows

    def _resolve_mixed_terms(self, terms: list[Term], rows: list[int | None]) -> Matrix:
        """Return the vectors of terms that include raw vectors or out-of-vocabulary words."""
        vectors = np.empty((len(terms), self.dim), np.float32)
        oov_words = {}
        for index, (term, row) in enumerate(zip(terms, rows, strict=True)):
            if row is None and isinstance(term, str):
                oov_words[index] = term
            elif row is None and np.shape(term) != (self.dim,):
                raise InputError(
                    f"Pass a word, an integer id or a vector of {self.dim} numbers, not {term!r}."
                )
            else:
                vectors[index] = term if row is None else self._rows[row]
        if oov_words:
            words = list(oov_words.values())
            vectors[list(oov_words)] = composed = self.compose(words)
            if not (has_vector := composed.any(axis=1)).all():
                raise self._keys.create_unknown_word_error(words[has_vector.argmin()])
        return vectors

    def _get_candidates(self, restrict_vocab: int | None) -> tuple[Storage, Matrix]:
        """Return the rows to search and their norms."""
        if restrict_vocab is None:
            return self._storage, self._norms
        create_integer_constraint(1).check("restrict_vocab", restrict_vocab)
        return self._storage.slice_rows(slice(restrict_vocab)), self._norms[:restrict_vocab]

    def _select_neighbors(
        self, scores: Matrix, excluded_rows: list[int | None], topn: int, max_magnitude: float
    ) -> Neighbors:
        """Return the top words, with scores clipped where rounding exceeded `max_magnitude`."""
        _TOPN_CONSTRAINT.check("topn", topn)
        rows, top_scores = search.select_top_k(scores, topn + len(excluded_rows))
        if len(rows) and max(top_scores[0], -top_scores[-1]) > max_magnitude:
            top_scores = top_scores.clip(-max_magnitude, max_magnitude)
        return self._convert_ranking((rows, top_scores), excluded_rows, topn)

    def _convert_ranking(
        self, ranking: search.Ranking, excluded_rows: list[int | None], topn: int
    ) -> Neighbors:
        words, pairs = self.words, zip(ranking[0].tolist(), ranking[1].tolist(), strict=True)
        return [(words[row], score) for row, score in pairs if row not in excluded_rows][:topn]


def _convert_to_read_only(name: str, values: ArrayLike, dtype: type, copy: bool) -> Array:
    try:
        with np.errstate(over="ignore"):
            array: Array = np.array(values, dtype, order="C") if copy else np.asarray(values, dtype)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be an array of numbers: {error}.") from error
    array.flags.writeable = False
    return array


def _convert_to_keys(words: Iterable[Key]) -> list[str]:
    keys = convert_to_term_list(words)
    if not set(map(type, keys)) <= {str}:
        keys = convert_ids(keys)
        for key in keys:
            if not isinstance(key, str):
                raise InputError(f"A word must be a string or an integer id, not {key!r:.80}.")
    return keys


def _convert_to_nonempty_list(name: str, words: Iterable[Key]) -> list[str]:
    if not (keys := convert_ids(convert_to_term_list(words))):
        raise SettingError(f"{name} must contain at least one word.")
    return keys


def _create_non_finite_error(word: str | None) -> InputError:
    subject = "A query vector" if word is None else f"The vector of {word!r}"
    return InputError(f"{subject} has a number that is not finite.")
