"""Opening users' files as bytes, text or XML."""
