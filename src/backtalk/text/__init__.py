"""Plain text: languages, sentences, placeholders, and signs that a translation is broken."""
