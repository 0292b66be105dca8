"""What is worked out from a run's folds only when someone asks: parts, typed output, usage and partial calls."""
