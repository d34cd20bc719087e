"""Traces JavaScript and TypeScript on the user's own Node."""
