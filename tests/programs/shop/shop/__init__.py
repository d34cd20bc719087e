"""A small shop with three concurrency faults, which docs/services.md finds."""
