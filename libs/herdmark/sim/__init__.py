"""Simulated farms, with ground truth."""
