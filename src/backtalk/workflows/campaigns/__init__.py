"""Annotation campaigns: creating them, storing the annotators' answers, and learning from answers as they arrive."""
