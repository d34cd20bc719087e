"""Names the cause when a run goes wrong.

To add a finding, write a `Detector` in a module of its own, list it in `runner/asyncio_setup.py`,
and add its kind to `FindingKind` in `trace/header.py`.
"""
