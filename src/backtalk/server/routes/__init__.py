"""The server's routes, with a module for each group."""
