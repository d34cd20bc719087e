"""The deterministic scheduler, the asyncio loop on top of it, and the program's virtual clock."""
