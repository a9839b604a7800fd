"""Files of parallel text: TMX, XLIFF, PO and line-aligned text."""
