"""Predict mode: questions about what happens next. Each kind of question has a module."""
