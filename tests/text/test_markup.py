import html

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from natmal import BagOfWords, Classifier, Vocabulary
from natmal.text.markup import strip_markup
from natmal.text.tokenizer import Tokenizer

FRAGMENTS = ["<", ">", "/", "b", "br", " ", "\n", "\r", "=", '"', "&", "amp;", "#10;", "lt;", "가"]
FRAGMENTS += ["<b>", "<br />", '<a href="', "<!--", "-->", "<script>", "</script>"]
MARKUP_TEXTS = st.lists(st.sampled_from(FRAGMENTS), max_size=14).map("".join)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("good.<br /><br />Salt<BR>and<Br/>pepper", "good. Salt and pepper"),
        ("<p class=note>a</p><div hidden>b</div><li>c<li>d", "a b c d"),
        ("""<a href="/x?a=1&b=2" title='1 > 0' data-x>link</a>""", "link"),
        ('<a href=\\"http://x.org/\\">link</a><img src=/a/b.png alt="">', "link"),
        ("<b>기생충</b>은 un<I>believ</I>able <b>a</b><i>b</i>", "기생충은 unbelievable a b"),
        ("<!DOCTYPE html><?xml version='1.0'?>a<!-- <b>note</b> -->b", "a b"),
        ("a<script>if (x < 1) y()</script>b<style type='text/css'>p {}</style>c", "a b c"),
        ('a<o:p></o:p><ref name="x"/>b</doc>', "a b"),
        ("&quot;a&quot; &amp; caf&eacute; it&#39;s &#xAC00;&nbsp;b", '"a" & café it\'s 가 b'),
        ("&amp;quot;a&amp;amp; b&nbsp c&#10;d", '"a& b c d'),
        ("the &lt;div&gt; element", "the <div> element"),
    ],
)
def test_strip_markup_drops_tags_and_decodes_references(text, expected):
    assert " ".join(strip_markup(text).split()) == expected


@pytest.mark.parametrize(
    "text",
    [
        "a < b and c > d",
        "a<b and c>d",
        "if a<b and c=d or e>f",
        "i <3 you >_<",
        "AT&T R&D; Q&A &notes; ?a=1&copy=2&lt=3 &#; &#99999999999;",
        "<unk> <mask> List<Object> vector<int>",
        "<기생충> <I Am Sam> <Big> <A Beautiful Mind> <B 사감과 러브레터>",
        "<user@example.org> <https://example.org/a>",
        "<b\n> <!-- a\nb -->",
    ],
)
def test_strip_markup_keeps_ordinary_text(text):
    assert strip_markup(text) == text


@given(st.text("ab<>&;\"' /가"))
def test_strip_markup_inverts_html_escape(text):
    assert strip_markup(html.escape(text)) == text


@given(MARKUP_TEXTS)
def test_strip_markup_processes_each_line_independently(text):
    assert strip_markup(text).split("\n") == list(map(strip_markup, text.split("\n")))


@pytest.mark.parametrize("prefix", ["<!--", "<script>", '<a b="', "<a b ", "<a"])
def test_strip_markup_keeps_many_unclosed_constructs(prefix):
    text = f"{prefix}x" * 50_000
    assert strip_markup(text).count("x") == 50_000


@given(st.lists(MARKUP_TEXTS, max_size=5))
def test_corpus_and_bag_of_words_match_tokenizer_on_markup(texts):
    texts.append("word")
    tokens = [token for line in Tokenizer().tokenize(texts) for token in line]
    expected = {token: tokens.count(token) for token in tokens}
    vocabulary = Vocabulary.read(texts)
    assert dict(zip(vocabulary.words, vocabulary.counts, strict=True)) == expected
    vectorizer = BagOfWords()
    counts = vectorizer.fit_transform(texts).sum(axis=0)
    assert dict(zip(vectorizer.get_feature_names_out(), counts, strict=True)) == expected


def test_character_ngrams_exclude_markup():
    vectorizer = BagOfWords(word_ngrams=0, char_ngrams=1).fit(["a<br />&amp;"])
    assert vectorizer.get_feature_names_out().tolist() == [" ", "&", "a"]


def test_classifier_ignores_markup_in_every_feature_block():
    texts = [f"a {word} lamp & shade {index}" for index in range(10) for word in ("good", "flimsy")]
    classifier = Classifier().fit(texts, ["pos", "neg"] * 10)
    marked_up = '<p class="a b c d">a <b>good</b>&nbsp;lamp<br />&amp; shade</p>'
    np.testing.assert_array_equal(*classifier.predict_proba([marked_up, "a good lamp & shade"]))


def test_space_tokenizer_and_token_lists_keep_markup():
    assert Vocabulary.read(["<br> &amp;"], tokenizer="space").words == ["&amp;", "<br>"]
    assert Vocabulary.read([["<br>", "&amp;"]]).words == ["&amp;", "<br>"]
