"""The training loop that runs every method, with its examples, batches, optimiser and checkpoints."""
