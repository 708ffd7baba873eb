"""The boundary around background work, past which no error ends a worker."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from django.db import Error as DatabaseError
from django.db import close_old_connections, connection

from memories.errors import Refusal

logger = logging.getLogger(__name__)


@dataclass
class Outcome:
    error: str | None = None


@contextmanager
def contained(work: str, *, quiet: bool = False) -> Iterator[Outcome]:
    """Log and note an error instead of raising it, on a connection that has been checked."""
    outcome = Outcome()
    if not connection.in_atomic_block:
        close_old_connections()
    try:
        yield outcome
    # Whatever it is: django-q2 would log its message, which can quote a memory.
    except Exception as error:
        outcome.error = describe(error)
        if not quiet:
            logger.exception("Background work has failed.", extra={"fields": {"work": work}})


def describe(error: Exception) -> str:
    """A sentence that holds no text of a memory."""
    if isinstance(error, Refusal):
        return error.detail
    if isinstance(error, DatabaseError):
        return f"The database failed ({type(error.__cause__ or error).__name__})."
    return f"An internal error occurred ({type(error).__name__}). The log shows where."
