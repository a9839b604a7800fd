"""Feedback to batches to losses: the methods, and the one loop that runs them."""
