"""The parts of the screen. Each draws only the lines that are in view."""
