"""Training, measuring and renewing the models for muzzles and faces."""
