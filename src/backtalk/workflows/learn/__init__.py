"""Training versions and other models."""
