"""The command line. Each command parses its arguments, calls the Python API, and prints the result."""
