"""From a file's column names and values to the fields of a record."""
