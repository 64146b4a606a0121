"""The service that answers kube-scheduler, with its watches and registry lookups."""
