"""Documents: a reader for each format finds the texts, and writes the file again with their translations."""
