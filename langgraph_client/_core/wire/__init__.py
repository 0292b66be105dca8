"""From the bytes of each wire to a run's events, each once."""
