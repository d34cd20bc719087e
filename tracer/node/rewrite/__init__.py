"""Rewrites a file for Node: types are erased and hooks are added, and no line moves."""
