"""Training coat models, with labels or from a farm's own tracks."""
