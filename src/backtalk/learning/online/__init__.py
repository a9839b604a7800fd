"""Learning from a teacher, while the feedback comes in."""
