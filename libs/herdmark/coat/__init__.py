"""Knowing an animal by her coat."""
