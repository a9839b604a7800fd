"""Trials, in which feedback on live traffic decides between a candidate and the current version."""
