"""Comparing two versions' translations: scores, guards and the verdict. No model is run here."""
