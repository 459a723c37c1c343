"""The `Classifier` estimator, which trains, applies and stores any of the backends."""

import logging
import warnings
from collections import Counter
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self, cast

import numpy as np
from numpy.typing import NDArray

from natmal.base import BaseEstimator, accept_keyword_aliases
from natmal.classification.backend import ClassifierModel
from natmal.classification.backends.neural import check_has_embedding
from natmal.classification.backends.registry import BACKEND_REGISTRY
from natmal.classification.config import ClassifierParameters, list_stored_parameters
from natmal.classification.metrics import Report
from natmal.datasets.labeled_text.batches import read_texts
from natmal.datasets.labeled_text.examples import read_examples
from natmal.datasets.labeled_text.layout import parse_layout, serialize_layout, uses_exact_labels
from natmal.datasets.labels import NO_LABEL, Label, encode_labels, match_labels, warn_unlabeled_rows
from natmal.errors import InputError, NatmalWarning, NotFittedError
from natmal.features.attribution import Reason
from natmal.io import container
from natmal.io.files import PathLike
from natmal.io.tabular.columns import TrainingLayout
from natmal.neural.sequences import log_truncation
from natmal.parameters import convert_numpy_scalars, create_integer_constraint, document_parameters
from natmal.text.text_batch import TextBatch
from natmal.text.tokenizer import Tokenizer
from natmal.utils.arrays import Float64Array, Int64Array
from natmal.utils.formatting import format_count, format_truncated_list
from natmal.vectors.vectors import Vectors

if TYPE_CHECKING:
    from natmal.neural.text.sequence_classifier import SequenceClassifier

KIND = "classifier"
VERSION = 2  # the newest readable version; a model is written with the lowest that it needs
_MAX_LOGGED_CLASSES = 8

_logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class _FittedState:
    model: ClassifierModel
    classes: list[Label]
    class_counts: list[int]
    settings: dict[str, Any]  # as they were in training
    layout: TrainingLayout
    validation_report: Report | None = None


@document_parameters
@dataclass(kw_only=True, eq=False, repr=False)
class Classifier(BaseEstimator, ClassifierParameters):
    """A text classifier with scikit-learn's interface.

    A hyperparameter that is None takes the default of `model`.

    Parameters
    ----------
    {parameters}

    Attributes
    ----------
    classes_ : ndarray of shape (class_count,)
        The labels, in the order of the columns of `predict_proba`.
    class_count_ : ndarray of shape (class_count,)
        Number of training rows of each class.
    held_out_ : Report or None
        The evaluation on the rows that `fit` held out.
    losses_ : dict
        A neural model's training and validation loss in each epoch.

    Examples
    --------
    >>> from natmal import Classifier
    >>> classifier = Classifier(model="nb").fit(["a warm film", "a dull film"], ["pos", "neg"])
    >>> classifier.predict(["so warm"]).tolist()
    ['pos']
    """

    _state = cast(_FittedState | None, None)

    @accept_keyword_aliases(X="texts", y="labels")
    def fit(self, texts: Any, labels: Any = None) -> Self:
        """Train on labeled texts.

        Parameters
        ----------
        texts : iterable, data frame or path-like
            Texts or token lists. Without `labels`, a labeled path, paths or data frame. Also `X`.
        labels : iterable of str or numbers, optional
            One label for each text. A row with a missing label is skipped. Also `y`.

        Returns
        -------
        self
            The fitted classifier.

        Raises
        ------
        SettingError
            If a parameter is invalid, or does not apply to `model`.
        InputError
            If the data cannot be read, or has fewer than two classes.
        """
        self.validate_parameters()
        examples = read_examples(texts, labels, self, TrainingLayout())
        classes, indices = encode_labels(examples.labels, examples.name, examples.is_from_file)
        texts, indices = _drop_unlabeled_rows(examples.texts, indices)
        if not any(map(str.strip, texts.lines)):
            raise InputError(f"Every text in {examples.name} is empty.")
        class_counts = np.bincount(indices).tolist()
        _log_class_counts(classes, class_counts)
        backend, report = BACKEND_REGISTRY[self.model], None
        result = backend.train_model(backend.create_config(self, texts.has_tokens), texts, indices)
        if not self.no_holdout:
            if len(result.validation_logits):
                true_indices = np.concatenate([indices[fold.validation] for fold in result.folds])
                predictions = result.validation_logits.argmax(axis=1)
                report = Report.from_predictions(classes, len(classes), true_indices, predictions)
            _log_validation_accuracy(report, result.train_row_count, len(texts))
        values = self.get_params() | self.resolve_hyperparameters() | result.resolved_settings
        settings = {name: values[name] for name in list_stored_parameters(self.model)}
        layout = replace(examples.layout, labels=list(map(str, classes)))
        self._state = _FittedState(
            result.model, classes, class_counts, convert_numpy_scalars(settings), layout, report
        )
        return self

    @property
    def classes_(self) -> NDArray[Any]:
        """The labels, in the order of the columns of `predict_proba`."""
        classes = self._fitted_state.classes
        array = np.array(classes)
        is_lossless = array.tolist() == classes and len(set(map(type, classes))) == 1
        return array if is_lossless and array.dtype.kind != "U" else np.array(classes, object)

    @property
    def class_count_(self) -> Int64Array:
        """Number of training rows of each of `classes_`."""
        return np.array(self._fitted_state.class_counts)

    @property
    def held_out_(self) -> Report | None:
        """The evaluation on the rows that `fit` held out. It is None for a loaded model."""
        return self._fitted_state.validation_report

    @property
    def tokenizer_(self) -> Tokenizer | None:
        """The tokenizer. It is None for `pretrained`, which uses the tokenizer of its base."""
        return self._fitted_state.model.tokenizer

    @property
    def losses_(self) -> dict[str, list[float]]:
        """A neural model's loss in each epoch, under "training" and "validation"."""
        history = self._fitted_state.model.history
        curves = {"training": history.losses, "validation": history.validation_losses}
        return {name: list(losses) for name, losses in curves.items() if losses}

    @property
    def layout_(self) -> TrainingLayout:
        """How the training file was read, which `test` and `predict` apply to later files."""
        return self._fitted_state.layout

    def to_vectors(self) -> Vectors:
        """Return the word embedding that a recurrent or transformer model learned.

        Returns
        -------
        Vectors
            One vector for each word of the model's vocabulary.

        Raises
        ------
        SettingError
            If the model has no word embedding.
        """
        check_has_embedding(self._fitted_state.settings["model"])
        return cast("SequenceClassifier", self._fitted_state.model).to_vectors()

    @accept_keyword_aliases(X="texts")
    def predict(self, texts: Any) -> NDArray[Any]:
        """Return the most probable label of each text.

        Parameters
        ----------
        texts : iterable, data frame or pathlib.Path
            Texts, token lists, or a table or file of texts. Also `X`.

        Returns
        -------
        ndarray of shape (text_count,)
            Values of `classes_`.
        """
        labels: NDArray[Any] = self.classes_[self.logits(texts).argmax(axis=1)]
        return labels

    @accept_keyword_aliases(X="texts")
    def predict_proba(self, texts: Any) -> Float64Array:
        """Return the probability of each class for each text.

        Parameters
        ----------
        texts : iterable, data frame or pathlib.Path
            As for `predict`. Also `X`.

        Returns
        -------
        ndarray of shape (text_count, class_count)
            Columns are in the order of `classes_`, and each row sums to 1.
        """
        # Unsmoothed Naive Bayes can rule out every class, which leaves them equally probable.
        logits = np.maximum(self.logits(texts), -np.finfo(float).max)
        probabilities: Float64Array = np.exp(logits - logits.max(axis=1, keepdims=True))
        probabilities /= probabilities.sum(axis=1, keepdims=True)
        return probabilities

    def logits(self, texts: Any) -> Float64Array:
        """Return the scores before softmax. For `nb`, they are log P(class) + log P(text | class).

        Parameters
        ----------
        texts : iterable, data frame or pathlib.Path
            As for `predict`.

        Returns
        -------
        ndarray of shape (text_count, class_count)
            Columns are in the order of `classes_`.
        """
        return self._fitted_state.model.compute_logits(self._read_texts(texts), self)

    def explain(self, texts: Any, topn: int = 5) -> list[list[Reason]]:
        """Return the features that most favor each text's predicted label over the runner-up.

        Parameters
        ----------
        texts : iterable, data frame or pathlib.Path
            As for `predict`.
        topn : int, default=5
            Maximum number of features per text.

        Returns
        -------
        list of list of Reason
            For each text, (feature, weight) pairs in descending order of weight.
        """
        create_integer_constraint(1).check("topn", topn)
        texts = self._read_texts(texts)
        ranking = np.argsort(-self.logits(texts), axis=1, kind="stable")
        return self._fitted_state.model.explain_predictions(texts, ranking[:, :2], topn, self)

    @accept_keyword_aliases(X="texts", y="labels")
    def test(self, texts: Any, labels: Any = None) -> Report:
        """Evaluate the classifier. A label that training never saw counts as an error.

        Parameters
        ----------
        texts : iterable, data frame or path-like
            As for `fit`. Also `X`.
        labels : iterable of str or numbers, optional
            As for `fit`. Also `y`.

        Returns
        -------
        Report
            The accuracy, the metrics of each class and the confusion matrix.
        """
        examples = read_examples(texts, labels, self, self.layout_)
        classes = self._fitted_state.classes
        is_exact = uses_exact_labels(self, self.layout_)
        all_labels, indices = match_labels(classes, examples.labels, is_exact)
        texts, true_indices = _drop_unlabeled_rows(examples.texts, indices)
        if not len(true_indices):
            raise InputError(f"Found no labels in {examples.name}.")
        warn_unlabeled_rows(unlabeled_count := len(indices) - len(true_indices), examples.name)
        if unseen_labels := all_labels[len(classes) :]:
            row_count = int((true_indices >= len(classes)).sum())
            warnings.warn(
                f"{format_count(row_count, 'row')} counted as wrong for a label never seen in "
                f"training: {format_truncated_list(unseen_labels)}. The model has "
                f"{format_truncated_list(classes)}.",
                NatmalWarning,
                stacklevel=3,
            )
        log_truncation(count_truncated_texts(self, texts))
        predictions = self.logits(texts).argmax(axis=1)
        return Report.from_predictions(
            all_labels, len(classes), true_indices, predictions, unlabeled_count
        )

    @accept_keyword_aliases(X="texts", y="labels")
    def score(self, texts: Any, labels: Any = None) -> float:
        """Return the accuracy on labeled texts.

        Parameters
        ----------
        texts : iterable, data frame or path-like
            As for `fit`. Also `X`.
        labels : iterable of str or numbers, optional
            As for `fit`. Also `y`.

        Returns
        -------
        float
            The fraction of rows that are classified correctly.
        """
        return self.test(texts, labels).accuracy

    def save(self, path: PathLike) -> None:
        """Write the classifier to a .safetensors file, atomically.

        Parameters
        ----------
        path : path-like
            The file to write.
        """
        state = self._fitted_state
        metadata = {
            "classes": state.classes,
            "class_rows": state.class_counts,
            "settings": state.settings,
            "columns": serialize_layout(state.layout),
        }
        stored = container.Container(KIND, 1, metadata)
        state.model.write_to_container(stored)
        container.save(path, stored)

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Read a classifier that `save` or `natmal classify train` wrote.

        Parameters
        ----------
        path : path-like
            The file to read.

        Returns
        -------
        Classifier
            The fitted classifier, with the hyperparameters of its training.

        Raises
        ------
        InputError
            If the file is corrupt, is not a classifier, or needs a later release.
        """
        stored = container.load(path, KIND, VERSION, "classify train")
        with container.translate_parse_errors(str(path)):
            metadata = stored.metadata
            settings, classes = metadata["settings"], list(metadata["classes"])
            if settings["model"] not in BACKEND_REGISTRY:
                raise InputError(f"{path} contains a {settings['model']!r} model. Upgrade natmal.")
            # Ignore the fields of later releases, and validate the rest before building a network.
            names = list_stored_parameters(settings["model"])
            classifier = cls(**{name: settings[name] for name in names if name in settings})
            classifier.validate_parameters()
            model = BACKEND_REGISTRY[settings["model"]].load_model(stored, len(classes))
            if tokenizer := model.tokenizer:
                classifier.set_params(
                    tokenizer="space" if tokenizer.kind == "callable" else tokenizer.kind,
                    stop_words=sorted(tokenizer.stop_words) or None,
                    pos=tokenizer.pos or None,
                )
            class_counts = list(metadata["class_rows"])
            layout = parse_layout(metadata["columns"], classes)
            classifier._state = _FittedState(model, classes, class_counts, settings, layout)
            return classifier

    def __sklearn_is_fitted__(self) -> bool:
        return self._state is not None

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import ClassifierTags

        tags = super().__sklearn_tags__()
        tags.estimator_type, tags.classifier_tags = "classifier", ClassifierTags()
        tags.target_tags.required = True
        return tags

    @property
    def _fitted_state(self) -> _FittedState:
        if self._state is None:
            raise NotFittedError("This Classifier is not trained. Call fit, or Classifier.load.")
        return self._state

    def _read_texts(self, source: Any) -> TextBatch:
        return read_texts(source, self, self.layout_)[0]


def count_truncated_texts(classifier: Classifier, texts: TextBatch) -> int:
    """Return the number of texts that exceed the maximum input length of the model."""
    return classifier._fitted_state.model.count_truncated_texts(texts)


def _drop_unlabeled_rows(texts: TextBatch, indices: Int64Array) -> tuple[TextBatch, Int64Array]:
    rows = np.flatnonzero(indices != NO_LABEL)
    if len(rows) == len(texts):
        return texts, indices
    return TextBatch([texts.items[row] for row in rows.tolist()], texts.has_tokens), indices[rows]


def _log_class_counts(classes: list[Label], class_counts: list[int]) -> None:
    counts = Counter(dict(zip(classes, class_counts, strict=True)))
    class_list = ", ".join(
        f"{label} ({count:,})" for label, count in counts.most_common(_MAX_LOGGED_CLASSES)
    )
    ending = ", ..." if len(classes) > _MAX_LOGGED_CLASSES else "."
    row_count = format_count(counts.total(), "row")
    _logger.info(f"Read {row_count} in {len(classes):,} classes: {class_list}{ending}")


def _log_validation_accuracy(report: Report | None, train_row_count: int, row_count: int) -> None:
    if report is None:
        _logger.info("No rows could be held out: the classes have too few distinct texts.")
        return
    subset = "all" if train_row_count == row_count else "the other"
    _logger.info(
        f"Accuracy on {format_count(report.rows, 'held-out row')}: {report.accuracy:.1%}. "
        f"The model itself is fitted on {subset} {train_row_count:,}."
    )
