"""Instruments a program, and logs what it does as the steps of a trace."""
