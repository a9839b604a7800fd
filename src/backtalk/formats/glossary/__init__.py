"""Reading and writing glossaries: tables, workbooks and TBX."""
