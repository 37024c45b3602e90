"""Plan the missing calls, make them, and store the answers."""
