"""The one flow from frame to sighting."""
