"""Ways to write a trace out. Each reads only a trace."""
