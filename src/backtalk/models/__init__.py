"""Translators and policies. What is peculiar to a model family stays in here."""
