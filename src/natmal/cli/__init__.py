"""The `natmal` command: argument parsing, dispatch and output."""
