"""The thread stream."""
