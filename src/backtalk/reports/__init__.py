"""Self-contained HTML reports of results, and the model card."""
