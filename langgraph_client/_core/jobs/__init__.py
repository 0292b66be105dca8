"""What the everyday jobs give, and how each is worked out: `ask`, `delegate`, `snapshots` and `chats`."""
