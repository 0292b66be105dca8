"""A thread as a conversation: its id, its transcript, its forks and its approvals."""
