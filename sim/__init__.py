"""The offline side: workloads, physics, baselines, training and evaluation."""
