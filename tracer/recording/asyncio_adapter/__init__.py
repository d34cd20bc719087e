"""Records asyncio: its tasks, callbacks, locks and queues."""
