"""Autoencoders of images and numeric rows. `autoencoder` and `config` import without PyTorch."""
