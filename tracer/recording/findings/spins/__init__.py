"""`starvation` and `busy-wait`."""
