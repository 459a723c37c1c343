import unicodedata

import pytest

from natmal.utils.display_width import get_display_width


@pytest.mark.parametrize(
    ("text", "expected_width"),
    [
        ("", 0),
        ("river", 5),
        ("한국어 NLP", 10),
        (unicodedata.normalize("NFD", "한국어 NLP"), 10),
        ("漢字와 é", 8),
        ("q\u0301", 1),  # This combination has no precomposed form.
        ("\u0e19\u0e49", 1),
        ("👩\u200d💻", 2),
        ("é\t\x85", 3),
        ("a\udcff", 2),
    ],
    ids=ascii,
)
def test_get_display_width_counts_terminal_cells(text, expected_width):
    assert get_display_width(text) == expected_width
