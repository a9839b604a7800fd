"""Auditing whether feedback can be trusted: agreement, validity, unreliable raters and a verdict. No torch."""
