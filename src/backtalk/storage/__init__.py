"""What a project keeps on disk: its database, and its folders of models."""
