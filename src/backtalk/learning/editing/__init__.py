"""Models that do an annotator's work: one marks errors, and one corrects them."""
