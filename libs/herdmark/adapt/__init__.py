"""CUMDA: one model adapted to many farms that have no labels."""
