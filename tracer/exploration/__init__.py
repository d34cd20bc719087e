"""Searches other timings of a run for a failure, shrinks it and tells its story."""

RUNS = 1_000
"""How many timings a search tries, unless it is told otherwise."""
LIVE_SECONDS = 20
"""How long a search goes on instead if its runs take real time."""
SLACK = 10
"""How many times as long as usual a wait may take."""
