"""What really happens on the nodes: pulls, garbage collection and pods, event by event."""
