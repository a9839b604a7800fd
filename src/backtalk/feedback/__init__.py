"""Feedback records."""
