"""Training the models that find animals in a frame, and read their posture."""
