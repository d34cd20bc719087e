"""Mirrors the program's objects, and records each change to them as a delta."""
