"""Draws one concrete fleet, catalog and list of pods from a scenario and a seed."""
