"""The DK-EffiPointMLP paper's comparison."""
