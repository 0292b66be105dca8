"""What threads do differently from asyncio. Each module has a hand-written twin in `_async/native`."""
