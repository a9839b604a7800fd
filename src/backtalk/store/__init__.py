"""The project's database: feedback, the three parts, and which version is current."""
