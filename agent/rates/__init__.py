"""Download and unpack speeds, learned from the pulls that the node makes anyway. No I/O."""
