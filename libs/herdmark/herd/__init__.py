"""Animals, their names and their sightings."""
