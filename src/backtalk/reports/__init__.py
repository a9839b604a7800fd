"""Self-contained HTML pages of typed results."""
