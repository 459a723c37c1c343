"""The result type of feature attribution, shared by the sparse and the neural models."""

from typing import NamedTuple


class Reason(NamedTuple):
    """The contribution of one feature of a text to its prediction.

    Attributes
    ----------
    feature : str
        A word, a word n-gram, `[a character n-gram]` or `^an n-gram at the start of the text`.
    weight : float
        The feature's contribution to the log-odds of the predicted class over the runner-up.

    Examples
    --------
    >>> from natmal import Classifier
    >>> classifier = Classifier(model="nb").fit(["warm film", "dull film"], ["pos", "neg"])
    >>> classifier.explain(["a warm film"])[0][0].feature
    'warm'
    """

    feature: str
    weight: float
