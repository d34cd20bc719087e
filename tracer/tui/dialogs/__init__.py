"""Small screens that open over the stepper."""
