"""Compares policies on the same worlds, and presents the result."""
