"""Finds and loads a program, applies its parameters, and runs it once."""
