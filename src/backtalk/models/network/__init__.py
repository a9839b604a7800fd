"""A fast forward pass over a Hugging Face model's layers. It skips padding, and computes shared prefixes once."""
