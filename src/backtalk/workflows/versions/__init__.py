"""Loading, switching, backing up and pruning versions."""
