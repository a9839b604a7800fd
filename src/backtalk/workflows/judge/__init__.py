"""Holding sources out, and judging and scoring versions on them."""
