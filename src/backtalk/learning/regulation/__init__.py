"""Choosing which feedback to ask for, line by line."""
