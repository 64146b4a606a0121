"""The pure core: images, cluster state, scoring and file formats. No network, no torch."""
