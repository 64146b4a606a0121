"""What the scheduler believes about a cluster: who holds which layers, and what is booked."""
