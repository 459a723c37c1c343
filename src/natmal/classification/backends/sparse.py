"""The backends for bag-of-n-grams models. Training code, which needs SciPy, is imported on use."""

from dataclasses import dataclass

from natmal.classification.backend import TrainingResult
from natmal.classification.backends.sparse_model import SparseModel
from natmal.classification.config import ClassifierParameters
from natmal.datasets.splits import create_cross_validation_folds, group_feature_sets, group_texts
from natmal.errors import SettingError
from natmal.features.extractor import FeatureExtractor
from natmal.features.ngram_vectorizer import NGramLimits
from natmal.features.term_counts import CsrMatrix
from natmal.io.container import Container
from natmal.parameters import format_parameter_name
from natmal.text.text_batch import TextBatch
from natmal.text.tokenizer import Tokenizer
from natmal.utils.arrays import Int64Array
from natmal.utils.resources import resolve_thread_count


@dataclass(frozen=True)
class FeatureConfig:
    """The n-grams to extract."""

    tokenizer: Tokenizer
    block_limits: dict[str, NGramLimits]
    thread_count: int


@dataclass(frozen=True)
class LinearConfig:
    features: FeatureConfig
    cost: float
    seed: int


@dataclass(frozen=True)
class NaiveBayesConfig:
    features: FeatureConfig
    smoothing: float
    seed: int
    use_holdout: bool


class LinearBackend:
    """`model="linear"`. Calibration needs held-out rows, so `no_holdout` does not affect it."""

    def create_config(self, parameters: ClassifierParameters, has_tokens: bool) -> LinearConfig:
        hyperparameters = parameters.resolve_hyperparameters()
        max_lengths = {
            "words": hyperparameters["word_ngrams"],
            "opening": min(hyperparameters["word_ngrams"], 1),
            "framed": hyperparameters["char_ngrams"],
        }
        features = _create_feature_config(parameters, has_tokens, max_lengths)
        return LinearConfig(features, hyperparameters["cost"], parameters.seed)

    def train_model(
        self, config: LinearConfig, texts: TextBatch, class_indices: Int64Array
    ) -> TrainingResult:
        from natmal.classification.backends.linear import train_linear_model

        features, blocks = _extract_features(config.features, texts)
        groups = _group_duplicates(texts, blocks[0])
        folds = create_cross_validation_folds(texts, groups, class_indices, config.seed)
        thread_count = config.features.thread_count
        model, logits = train_linear_model(
            features, blocks, class_indices, folds, groups, config.cost, thread_count
        )
        return TrainingResult(model, len(texts), folds, logits)

    def load_model(self, container: Container, class_count: int) -> SparseModel:
        return SparseModel.from_container(container, class_count)


class NaiveBayesBackend:
    """`model="nb"`."""

    def create_config(self, parameters: ClassifierParameters, has_tokens: bool) -> NaiveBayesConfig:
        hyperparameters = parameters.resolve_hyperparameters()
        max_lengths = {
            "words": hyperparameters["word_ngrams"],
            "characters": hyperparameters["char_ngrams"],
        }
        features = _create_feature_config(parameters, has_tokens, max_lengths)
        return NaiveBayesConfig(
            features, hyperparameters["smoothing"], parameters.seed, not parameters.no_holdout
        )

    def train_model(
        self, config: NaiveBayesConfig, texts: TextBatch, class_indices: Int64Array
    ) -> TrainingResult:
        from natmal.classification.backends.naive_bayes import train_naive_bayes

        features, blocks = _extract_features(config.features, texts)
        folds = []
        if config.use_holdout:
            groups = _group_duplicates(texts, blocks[0])
            folds = create_cross_validation_folds(texts, groups, class_indices, config.seed)
        model, logits = train_naive_bayes(features, blocks, class_indices, folds, config.smoothing)
        return TrainingResult(model, len(texts), folds, logits)

    def load_model(self, container: Container, class_count: int) -> SparseModel:
        return SparseModel.from_container(container, class_count)


def _create_feature_config(
    parameters: ClassifierParameters, has_tokens: bool, max_lengths: dict[str, int]
) -> FeatureConfig:
    block_limits = {
        kind: NGramLimits(1, max_length, parameters.min_df)
        for kind, max_length in max_lengths.items()
        if max_length
    }
    if not block_limits:
        raise SettingError(
            f"{format_parameter_name('word_ngrams')} and {format_parameter_name('char_ngrams')} "
            "are both 0. Set at least one of them to 1 or more."
        )
    tokenizer = parameters.create_tokenizer(has_tokens)
    return FeatureConfig(tokenizer, block_limits, resolve_thread_count(parameters.threads))


def _extract_features(
    config: FeatureConfig, texts: TextBatch
) -> tuple[FeatureExtractor, list[CsrMatrix]]:
    return FeatureExtractor.fit_transform(
        config.block_limits, texts, config.tokenizer, config.thread_count
    )


def _group_duplicates(texts: TextBatch, block: CsrMatrix) -> Int64Array:
    return group_texts(texts, group_feature_sets(block.indices, block.indptr, block.column_count))
