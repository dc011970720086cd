"""Tells a farm which animal is which, from cameras alone."""
