"""Jupyter and IPython: the `%%tracer` cell magic, and the display of a trace."""
