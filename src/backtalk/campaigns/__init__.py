"""Choosing what annotators see, and sharing it out among them."""
