"""The `natmal autoencoder` commands."""
