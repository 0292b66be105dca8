"""The everyday jobs, built on thread streams."""
