"""A module for each kind of file that holds candidates, forests or weights."""
