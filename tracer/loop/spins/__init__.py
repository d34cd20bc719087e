"""Tells a program that only repeats itself from one that is getting work done."""
