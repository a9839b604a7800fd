"""The command line: it parses, calls `Project`, and prints."""
