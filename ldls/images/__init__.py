"""Image names, manifests and layers, as containerd understands them. No NumPy: the agent loads this."""
