"""Accuracy on animals whose names are known."""
