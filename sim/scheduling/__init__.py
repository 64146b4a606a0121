"""The scheduler's side of a simulation: what it knows, and the policies that place pods."""
