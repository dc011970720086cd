"""From the farms' topics, through the served models, to stored sightings."""
