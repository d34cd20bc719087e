"""Names the cause when a run goes wrong."""
