"""Where each key leads, as plain functions on a trace. Nothing here knows of Textual."""
