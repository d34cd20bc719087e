"""Rewrites the syntax tree of the user's files, so that running them records what they do."""
