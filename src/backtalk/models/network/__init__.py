"""Our own forward pass over a Hugging Face model's weights, which does no work on padding or on repeated prefixes."""
