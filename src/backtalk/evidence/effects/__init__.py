"""Linear mixed-effects models, specified by a formula and fitted by REML. No torch."""
