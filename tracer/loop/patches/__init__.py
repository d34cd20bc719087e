"""What a run replaces in the standard library."""
