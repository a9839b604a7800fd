"""Measuring: metrics, the verdict on a version, the audit of feedback, and mixed-effects models. No torch."""
