"""containerd, read over gRPC."""
