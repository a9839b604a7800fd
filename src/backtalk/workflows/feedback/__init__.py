"""Adding, auditing, approving, exporting and erasing feedback."""
