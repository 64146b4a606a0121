"""Everything that the agent says to, and asks of, the API server."""
