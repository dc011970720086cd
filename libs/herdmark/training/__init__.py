"""The training loop, and the weight files it produces."""
