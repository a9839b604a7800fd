"""Managing the terms of the glossary, and suggesting new terms."""
