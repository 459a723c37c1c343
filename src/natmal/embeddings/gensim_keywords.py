"""Error messages that translate a constructor call in gensim's style."""

from collections.abc import Iterable, Sequence

from natmal.errors import SettingError

_REPLACEMENTS = {
    "sentences": ".fit(corpus)",
    "corpus_file": ".fit(path)",
    "vector_size": "dim",
    "size": "dim",
    "iter": "epochs",
    "workers": "threads",
    "alpha": "lr",
    "min_alpha": "lr alone, which decays to 0",
    "compute_loss": ".losses, which is always kept",
    "max_vocab_size": "max_vocab",
    "sg": 'method="skipgram" or "cbow" (for FastText, cbow=True)',
    "hs": 'loss="hierarchical"',
    "max_final_vocab": "max_vocab",
    "shrink_windows": "fixed_window",
    "bucket": "buckets",
    "callbacks": ".fit(corpus, on_epoch=function)",
}


def check_constructor_call(
    class_name: str, valid_names: Sequence[str], args: Sequence[object], keywords: Iterable[str]
) -> None:
    """Raise `SettingError` with a replacement for positional `args` and each unknown keyword."""
    messages = [f"Pass the corpus to fit: {class_name}(...).fit(corpus)."] if args else []
    for name in keywords:
        if name not in valid_names:
            replacement = _REPLACEMENTS.get(name) or f"one of {', '.join(valid_names)}"
            messages.append(f"{class_name} has no setting {name}: use {replacement}.")
    if messages:
        raise SettingError("\n".join(messages))
