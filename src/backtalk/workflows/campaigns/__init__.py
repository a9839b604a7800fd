"""Annotation campaigns: creating them, storing annotators' answers, and learning from those as they come."""
