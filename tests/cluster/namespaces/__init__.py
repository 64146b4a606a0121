"""Real Kubernetes without Docker: each node is a set of Linux namespaces with no route out."""
