"""Docker Engine, read through its HTTP API."""
