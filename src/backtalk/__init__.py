"""Make a machine-translation model better from user feedback, and show whether it worked."""
