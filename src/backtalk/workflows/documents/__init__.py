"""Translating documents."""
