"""Reads one node's container runtime and publishes its NodeInventory."""
