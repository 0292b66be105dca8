"""The async client. `scripts/generate-sync` makes the sync one from it."""
