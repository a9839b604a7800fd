"""Linear mixed-effects models, from a formula, by REML. No torch."""
