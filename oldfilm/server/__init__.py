"""Starting Prefect, and running the flows on it from Python or the command."""
