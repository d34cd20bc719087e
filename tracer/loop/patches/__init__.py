"""What tracer replaces in the standard library. `table` lists it all, and `mechanism` applies it.

The other modules hold the replacements. Most are factories, which get the original.
"""
