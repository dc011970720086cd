"""Adapting the coat model to farms without labels: by hand, each month, and in the benchmark."""
