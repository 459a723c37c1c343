"""The plot parameters and size limits that the command and the Python functions share."""

from dataclasses import dataclass

from natmal.io.tabular.parameters import TableParameters
from natmal.parameters import (
    Parameters,
    create_choice_constraint,
    create_integer_constraint,
    declare_parameter,
)
from natmal.visualization.projection import METHOD_CONSTRAINT

MAX_POINT_COUNT = 200_000
MAX_TSNE_POINT_COUNT = 20_000
MAX_LABEL_COUNT = 1_000
MAX_GROUP_COUNT = 60
MAX_PAIR_COUNT = 200
MAX_HEATMAP_ROW_COUNT = 250


@dataclass(kw_only=True, eq=False)
class WordPlotParameters(TableParameters):
    """The parameters of `plot_words`."""

    topn: int | None = declare_parameter(
        None,
        create_integer_constraint(0, MAX_POINT_COUNT),
        "neighbors per word (default: 10, fewer for over 6 words, 0 with groups)",
    )
    commonest: int | None = declare_parameter(
        None,
        create_integer_constraint(1, MAX_POINT_COUNT),
        "with no words, plot the first N (default: 200, or all that have a group)",
    )
    restrict_vocab: int | None = declare_parameter(
        None, create_integer_constraint(1), "search for neighbors among the first N words"
    )
    method: str | None = declare_parameter(
        None, METHOD_CONSTRAINT, "pca or tsne (default: tsne for 100 to 20,000 points, else pca)"
    )
    metric: str | None = declare_parameter(
        None,
        create_choice_constraint("cosine", "euclidean"),
        "cosine or euclidean (default: cosine for over 3 dimensions)",
    )
    clusters: int = declare_parameter(
        6,
        create_integer_constraint(0, MAX_GROUP_COUNT),
        "with no words or groups, color by this number of k-means clusters",
    )
    labels: int | None = declare_parameter(
        None,
        create_integer_constraint(0, MAX_LABEL_COUNT),
        "label at most N points (default: 300, or 0 for over 300 numeric ids)",
    )
    seed: int = declare_parameter(
        0, create_integer_constraint(0, 2**32 - 1), "random seed of t-SNE and k-means"
    )


@dataclass(kw_only=True, eq=False)
class SimilarityPlotParameters(Parameters):
    """The parameters of `plot_similarity`."""

    commonest: int | None = declare_parameter(
        None,
        create_integer_constraint(1, MAX_HEATMAP_ROW_COUNT),
        "with no words, compare the first N (default: 20)",
    )


@dataclass(kw_only=True, eq=False)
class ConfusionPlotParameters(Parameters):
    """The parameters of `plot_confusion`."""

    classes: int = declare_parameter(
        20,
        create_integer_constraint(2, MAX_HEATMAP_ROW_COUNT),
        "show at most N classes, the most confused ones",
    )
