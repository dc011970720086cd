"""Simulated farms on a throwaway platform: the demo, and the drill of outages."""
