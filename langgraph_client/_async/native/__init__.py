"""What asyncio does differently from threads. Each module has a hand-written twin in `_sync/native`."""
