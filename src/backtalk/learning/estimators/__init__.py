"""Reward estimators: models of what people would say about a translation that they have not seen."""
