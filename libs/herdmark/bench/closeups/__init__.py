"""The CCoMAML paper's comparison."""
