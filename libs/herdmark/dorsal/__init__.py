"""Animals known by the shape of their backs. Finding a back needs no torch, so the edge can do it."""
