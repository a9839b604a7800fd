"""Learning online, and simulating feedback."""
