"""The routes under /api/v1. The console calls the same functions."""
