"""Run streams, the default wire: one response for each run."""
