"""Kubernetes objects: decoding only the fields in use, and keeping the cluster state in step with them."""
