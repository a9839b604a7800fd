"""The recurrent translator: its network, and the vocabulary and lexicon that are built before training."""
