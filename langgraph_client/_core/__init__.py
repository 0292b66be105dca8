"""Decisions and folds, with no I/O and no concurrency. The async and the sync client share all of it."""
