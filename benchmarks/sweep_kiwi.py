"""Kiwi's task in sweep.py. The timed call includes loading Kiwi's model, as natmal's does."""

from kiwipiepy import Kiwi
from text_files import read_lines


def prepare_tokenization(corpus):
    return lambda: list(Kiwi(num_workers=2).tokenize(read_lines(corpus)))
