"""Moving through a trace and asking about it. The stepper and the exported page share this."""
