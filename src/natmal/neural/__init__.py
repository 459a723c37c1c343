"""PyTorch building blocks: the runtime context, the training loop and the text networks."""
