"""The camera agent, which runs on a small box on the farm."""
