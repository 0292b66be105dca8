"""What is worked out from a run only when someone asks: typed output, usage by model, and partial calls."""
