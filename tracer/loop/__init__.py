"""The scheduler, and its asyncio face."""
