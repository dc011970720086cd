"""Finding, outlining and following animals."""
