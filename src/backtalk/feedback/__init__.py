"""The feedback record, and the ways in which records are aggregated, protected and turned into rewards."""
