"""Frames with labels, from the files that labelling tools save."""
