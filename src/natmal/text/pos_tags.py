"""Kiwi's part-of-speech tags, and their equivalents in the word lists of other analyzers."""

import re
from collections.abc import Sequence

from natmal.errors import SettingError
from natmal.parameters import format_parameter_name

PUNCTUATION_TAGS = frozenset({"SF", "SP", "SSO", "SSC", "SS", "SE", "SO", "SW"})
_TAG_GROUPS = {
    "nouns": "NNG NNP NNB NR NP",
    "verbs and adjectives": "VV VA VX VCP VCN",
    "modifiers": "MM MAG MAJ IC",
    "particles": "JKS JKC JKG JKO JKB JKV JKQ JX JC",
    "endings": "EP EF EC ETN ETM",
    "affixes and roots": "XPN XSN XSV XSA XSM XR",
    "symbols": "SF SP SS SSO SSC SE SO SW SL SH SN SB",
    "other": "UN W_URL W_EMAIL W_HASHTAG W_MENTION W_SERIAL W_EMOJI Z_CODA Z_SIOT",
}
_TAGS = " ".join(_TAG_GROUPS.values()).split()
_TAG_PATTERN = re.compile("|".join([*_TAGS, "(?:VV|VA|VX|XSA)-[IR]", "USER[0-4]"]))
_TAG_ALIASES = {
    "NNBC": "NNB",  # MeCab
    "Noun": "NNG",  # this and the following: Open Korean Text
    "ProperNoun": "NNP",
    "Verb": "VV",
    "Adjective": "VA",
    "Adverb": "MAG",
    "Determiner": "MM",
    "Conjunction": "MAJ",
    "Exclamation": "IC",
    "Josa": "JX",
    "PreEomi": "EP",
    "Eomi": "EC",
    "Suffix": "XSN",
}
_LEMMATIZED_TAGS = ("VV", "VA", "VX", "VCP", "VCN")


def resolve_tag(name: str) -> str | None:
    """Return the Kiwi tag that `name` denotes, or None if it denotes none."""
    return name if _TAG_PATTERN.fullmatch(name) else _TAG_ALIASES.get(name)


def get_stem(form: str, tag: str) -> str:
    """Return `form` as Kiwi's dictionary lists it: a verb or adjective has no final 다."""
    return (form.removesuffix("다") or form) if tag.startswith(_LEMMATIZED_TAGS) else form


def get_lemma(form: str, tag: str) -> str:
    """Return `form` as the tokenizer outputs it: a verb or adjective ends in 다."""
    return f"{get_stem(form, tag)}다" if tag.startswith(_LEMMATIZED_TAGS) else form


def check_tag_prefixes(prefixes: Sequence[str]) -> None:
    """Raise `SettingError` if no tag starts with one of `prefixes`."""
    for prefix in prefixes:
        if not any(tag.startswith(prefix) for tag in _TAGS):
            tag_list = "".join(f"\n  {group}: {tags}" for group, tags in _TAG_GROUPS.items())
            raise SettingError(
                f"{format_parameter_name('pos')}: no tag starts with {prefix}. Kiwi has:{tag_list}"
            )
