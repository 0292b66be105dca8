"""The part of the client that does I/O. `scripts/generate-sync` makes `_sync` from `_async`."""
