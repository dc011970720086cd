"""The herdmark command."""
