"""Benchmarks that need a platform."""
