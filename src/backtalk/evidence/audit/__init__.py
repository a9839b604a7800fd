"""Can the feedback be trusted? Agreement, validity, raters and the verdict on them. No torch."""
