"""Feedback that is simulated from references."""
