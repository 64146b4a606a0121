"""From a view of the cluster to scores: estimate, encode, apply a policy, round."""
