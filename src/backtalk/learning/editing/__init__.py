"""Models that do an annotator's work: the marker marks errors, and the corrector corrects them."""
