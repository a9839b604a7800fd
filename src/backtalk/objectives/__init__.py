"""Losses, as pure functions of log-probabilities, masks and rewards."""
