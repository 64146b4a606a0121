"""Pod start-up on real kubelets under each scheduler. docs/benchmarks-cluster.md gives the method."""
