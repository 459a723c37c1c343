def test_tokenize_prints_every_line_with_rare_words(cli, tmp_path):
    (tmp_path / "a.txt").write_text("The cat, the hat.\n\n...\nEnd\n" * 10_000 + "Rare")
    result = cli("tokenize", tmp_path / "a.txt")
    assert result.out == "the cat the hat\n\n\nend\n" * 10_000 + "rare\n"
    assert "Read 50,001 tokens" in result.err


def test_tokenize_applies_explicit_min_count(cli, tmp_path):
    (tmp_path / "a.txt").write_text("a b a\n")
    assert cli("tokenize", tmp_path / "a.txt", "--min-count", 2).out == "a a\n"


def test_tokenize_joins_phrases_with_training_min_count(cli, tmp_path):
    (tmp_path / "a.txt").write_text("New York\n" * 5 + "seen twice\n" * 2)
    result = cli("tokenize", tmp_path / "a.txt", "--phrases")
    assert result.out == "new_york\n" * 5 + "seen twice\n" * 2


def test_tokenize_escapes_control_characters(cli, tmp_path):
    (tmp_path / "a.txt").write_text("\x1b[2J Text\n")
    assert cli("tokenize", tmp_path / "a.txt", "--tokenizer", "space").out == "\\x1b[2J Text\n"


def test_tokenize_reports_missing_file(cli, tmp_path):
    result = cli("tokenize", tmp_path / "a.txt")
    assert (result.status, result.out) == (1, "")
    assert result.err.endswith("a.txt: No such file or directory.\n")
