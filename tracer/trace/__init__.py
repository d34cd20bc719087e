"""The model of a run. It imports nothing else of the project."""
