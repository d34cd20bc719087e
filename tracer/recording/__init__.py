"""Loads a program, instruments it, runs it and records what happens."""
