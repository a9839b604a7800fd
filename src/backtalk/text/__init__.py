"""Plain text: languages, words, sentences, placeholders, and defects of translations."""
