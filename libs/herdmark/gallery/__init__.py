"""References, matching, calibration and versions."""
