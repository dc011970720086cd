"""Where a farm's data lives."""
