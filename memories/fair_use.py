"""The limits that the web server sets on the request in progress. Tasks and commands have none."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

# How long one SQL statement may run. The database backend cancels one that runs longer.
statement_secs: ContextVar[float | None] = ContextVar("statement_secs", default=None)
# Tells whether the request's client has other requests running. The embedder then gives way.
client_is_busy: ContextVar[Callable[[], bool]] = ContextVar("client_is_busy", default=lambda: False)


@contextmanager
def statement_limit(seconds: float) -> Iterator[None]:
    before = statement_secs.set(seconds)
    try:
        yield
    finally:
        statement_secs.reset(before)
