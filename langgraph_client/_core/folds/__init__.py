"""From a run's events to the append-only lists that readers walk."""
