"""The `natmal classify` commands."""
