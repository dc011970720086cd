"""The CUMDA paper's comparison."""
