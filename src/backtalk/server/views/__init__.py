"""What the dashboard shows: the figures, charts and marked-up texts that its templates lay out."""
