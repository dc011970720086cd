"""The models, on Ray Serve."""
