import numpy as np
import pytest

from natmal import Vectors
from natmal.errors import OutputError

# WhiteSpace and LineTerminator in the ECMAScript specification: what trim() removes.
JAVASCRIPT_WHITESPACE = "\t\n\v\f\r \xa0\u1680\u2028\u2029\u202f\u205f\u3000\ufeff" + "".join(
    map(chr, range(0x2000, 0x200B))
)


def test_write_creates_one_label_per_vector(tmp_path):
    Vectors(["new york", "서울"], [[0.5, 1], [2, -3]]).save(tmp_path / "map.tsv", "projector")
    assert (tmp_path / "map.tsv").read_bytes() == b"0.5\t1.0\n2.0\t-3.0\n"
    assert (tmp_path / "map_metadata.tsv").read_bytes() == "new york\n서울\n".encode()


@pytest.mark.parametrize(
    "key", ["\udcff\udcfe", "", "a\tb", "a\nb", " \ufeff", *JAVASCRIPT_WHITESPACE], ids=ascii
)
def test_write_rejects_key_that_would_misalign_labels(tmp_path, key):
    with pytest.raises(OutputError, match="Projector"):
        Vectors([key, "river"], np.eye(2)).save(tmp_path / "map.tsv", "projector")
    assert not list(tmp_path.iterdir())
