import os
import re
import shlex
import socket
import subprocess
import sys
from pathlib import Path

import pytest

pytest.importorskip("ray")

from natmal import Word2Vec
from natmal.errors import TrainingError

MANUAL_PATH = Path(__file__).parents[3] / "docs" / "ray.md"


def test_fit_rejects_unreachable_address_without_retries(tmp_path):
    (corpus := tmp_path / "text.txt").write_text("some words\n")
    with socket.socket() as non_listening_socket:
        non_listening_socket.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{non_listening_socket.getsockname()[1]}"
        with pytest.raises(TrainingError, match=f"Cannot join a Ray cluster at {address}"):
            Word2Vec(ray=address).fit(corpus)


def test_manual_creates_token_before_starting_cluster(tmp_path):
    command = re.search(r"^\$ (.*)", MANUAL_PATH.read_text("utf-8"), re.MULTILINE)[1]
    program, *arguments = shlex.split(command, comments=True)
    assert (program, arguments[0]) == ("ray", "get-auth-token")
    subprocess.run(
        [sys.executable, "-m", "ray.scripts.scripts", *arguments],
        env=os.environ | {"HOME": str(tmp_path)},
        capture_output=True,
        check=True,
    )
    assert (tmp_path / ".ray" / "auth_token").read_text()
