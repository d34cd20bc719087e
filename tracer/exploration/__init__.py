"""Searches other timings of a run for a failure, shrinks it and tells its story."""

RUNS = 1_000
"""How many timings a search tries, unless it is told otherwise."""
SLACK = 10
"""How many times as long as written a sleep may take."""
