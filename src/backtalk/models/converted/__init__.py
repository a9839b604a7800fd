"""Models converted to CTranslate2 for serving. Only the conversion needs torch."""
