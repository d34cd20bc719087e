"""Starts a Python in which sets of strings have the same order in every run."""

import os

_SEED = "PYTHONHASHSEED"
_USERS_SEED = "TRACER_USERS_HASH_SEED"


def with_fixed_hashes() -> dict[str, str]:
    """The environment to start it with."""
    return {**os.environ, _SEED: "0", _USERS_SEED: os.environ.get(_SEED, "")}


def restore_environment() -> bool:
    """Say whether this process was started so. The program sees the environment as it was."""
    seed = os.environ.pop(_USERS_SEED, None)
    if seed:
        os.environ[_SEED] = seed
    elif seed is not None:
        os.environ.pop(_SEED, None)
    return seed is not None
