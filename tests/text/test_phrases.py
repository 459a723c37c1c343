import math
import random
from collections import Counter
from itertools import pairwise

import pytest
from gensim.models.phrases import Phrases
from hypothesis import given
from hypothesis import strategies as st

from natmal.io import temporary_arrays
from natmal.text import id_mapping, phrases
from natmal.text.config import CorpusParameters
from natmal.text.corpus import Corpus
from natmal.text.tokenizer import Tokenizer


def compute_expected_npmi(lines, min_count):
    word_counts = Counter(word for line in lines for word in line)
    pair_counts = Counter(pair for line in lines for pair in pairwise(line))
    token_count, scores = word_counts.total(), {}
    for pair, count in pair_counts.items():
        if count >= min_count:
            joint_probability = count / token_count
            marginal_product = math.prod(word_counts[word] / token_count for word in pair)
            scores[pair] = math.log(joint_probability / marginal_product) / -math.log(
                joint_probability
            )
    return scores


def generate_lines(line_count):
    rng = random.Random(1)
    fragments = [
        *(f"w{index}" for index in range(200)),
        *["new york", "new york times", "ice cream"] * 4,
    ]
    return [
        " ".join(rng.choices(fragments, k=rng.randrange(12))).split() for _ in range(line_count)
    ]


def assert_phrases_match_oracle(lines, threshold):
    parameters = CorpusParameters(
        phrases=True, phrase_threshold=threshold, phrase_passes=3, min_count=1
    )
    corpus = Corpus.read(lines, parameters)
    for pass_index in range(3):
        partial_tokenizer = Tokenizer("space", phrases=corpus.tokenizer.phrases[:pass_index])
        scores = compute_expected_npmi(list(partial_tokenizer.tokenize(lines)), 2)
        actual_scores = [*corpus.tokenizer.phrases, {}, {}, {}][pass_index]
        expected_scores = {pair: score for pair, score in scores.items() if score >= threshold}
        assert actual_scores == pytest.approx(expected_scores, abs=1e-4)
        assert all(-1 <= score <= 1 for score in actual_scores.values())
    expected = [token for line in corpus.tokenizer.tokenize(lines) for token in [*line, None]]
    words = [*corpus.vocabulary.words, None]
    assert [words[index] for index in corpus.ids] == expected
    counts = dict(zip(corpus.vocabulary.words, corpus.vocabulary.counts, strict=True))
    assert counts == Counter(filter(None, expected))


@given(st.lists(st.lists(st.sampled_from(["a", "b", "c", "d", "a_b"]), min_size=1), min_size=1))
def test_each_pass_matches_npmi_oracle(lines):
    assert_phrases_match_oracle(lines, 0.1234)


def test_phrases_match_oracle_across_blocks_and_above_sketch_range(monkeypatch):
    monkeypatch.setattr(temporary_arrays, "IDS_PER_BLOCK", 101)
    monkeypatch.setattr(id_mapping, "IDS_PER_BLOCK", 101)
    monkeypatch.setattr(phrases, "_MIN_MERGE_SIZE", 50)
    assert_phrases_match_oracle(generate_lines(4000), 0.3)


def test_single_pass_matches_gensim(read_lines):
    lines = generate_lines(1000)
    gensim_phrases = Phrases(lines, min_count=5, threshold=0.5, scoring="npmi")
    actual_lines = read_lines(lines, phrases=True, phrase_passes=1, min_count=5)
    assert actual_lines == [" ".join(gensim_phrases[line]) for line in lines]


def test_second_pass_finds_longer_phrases():
    words = Corpus.read(generate_lines(1000), CorpusParameters(phrases=True)).vocabulary.words
    assert {word for word in words if "_" in word} == {"new_york", "new_york_times", "ice_cream"}


def test_newline_or_rare_word_separates_pair(read_lines):
    lines = [*["new", "york"] * 5, *(f"new rare{index} york" for index in range(5))]
    assert set(read_lines(lines, phrases=True, min_count=5)) == {"new", "york", "new york"}
