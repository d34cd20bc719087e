"""Which untraced functions are known to leave their arguments alone."""

from functools import cache

_READING_MODULES = frozenset(
    {"asyncio", "builtins", "tracer", "collections", "contextlib", "contextvars", "copy"}
    | {"base64", "datetime", "decimal", "enum", "fractions", "hashlib", "itertools", "json"}
    | {"logging", "math", "pathlib", "pprint", "random", "re", "statistics", "string"}
    | {"textwrap", "time", "traceback", "typing", "uuid", "warnings", "bisect", "dataclasses"}
    | {"binascii", "fnmatch", "genericpath", "hmac", "html", "ipaddress", "ntpath", "posixpath"}
    | {"secrets", "struct", "unicodedata", "zlib"}
)
_EXCEPTIONS = frozenset(
    {"setattr", "delattr", "vars", "exec", "eval", "map", "filter", "starmap", "memoryview"}
    | {"shuffle", "to_thread", "run_in_executor", "sock_recv_into", "sock_recvfrom_into"}
    | {"callback", "insort", "insort_left", "insort_right", "ChainMap", "dictConfig"}
    | {"pack_into"}
)
_DELEGATES = frozenset(
    {("functools", "partial"), ("asyncio", "to_thread"), ("asyncio", "run_in_executor")}
    | {("concurrent", "submit"), ("threading", "Thread")}
)
_FORGETFUL_MODULES = frozenset({"collections", "random", "heapq", "operator", "struct", "io"})


def only_reads(module: object, name: str) -> bool:
    """Whether this function or class never changes a container that it is given."""
    return type(module) is str and _package(module) in _READING_MODULES and name not in _EXCEPTIONS


def forgets(module: object) -> bool:
    """Whether this module's functions keep no hold on their arguments after they return."""
    return type(module) is str and _package(module) in _FORGETFUL_MODULES


def delegates(module: object, name: str) -> bool:
    """Whether it takes a function, and only passes its other arguments on to that."""
    return type(module) is str and (_package(module), name) in _DELEGATES


@cache
def _package(module: str) -> str:
    """`asyncio` for `asyncio.tasks` and for its C half, `_asyncio`."""
    return module.partition(".")[0].lstrip("_")
