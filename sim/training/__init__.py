"""Trains a policy: a search for its linear part, then PPO for the whole network."""
