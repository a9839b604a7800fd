"""Translators and policies. Everything that is specific to a model family stays in this package."""
