import select
import time
from collections.abc import Generator
from typing import Any, ClassVar

import psycopg
from django.db.backends.postgresql import base
from psycopg.pq import ExecStatus

from memories import fair_use

# A connection that answered this recently is taken to be good, unless its peer has hung up.
TRUST_SECS = 1.0
PING_SECS = 3.0
# After an attempt to connect has timed out, others fail at once for this long. Otherwise each
# waiting request would sit out a timeout of its own, one after the other.
PAUSE_SECS = 2.0
CANCEL_SECS = 5.0


class LimitedConnection(psycopg.Connection[Any]):
    """Cancels a statement that runs past the limit of its request.

    Postgres's own `statement_timeout` would cost a round trip for each change, and behind PgBouncer
    it would stay on a server connection that a task gets next. PgBouncer does pass on a cancel.
    """

    def wait(self, gen: Any, *args: Any, **kwargs: Any) -> Any:
        seconds = fair_use.statement_secs.get()
        return super().wait(self.watched(gen, seconds) if seconds else gen, *args, **kwargs)

    def watched(self, steps: Any, seconds: float) -> Generator[Any, Any, Any]:
        """psycopg resumes `steps` whenever the socket is ready, and at least every 0.1 seconds."""
        deadline, ready = time.monotonic() + seconds, None
        try:
            while True:
                ready = yield steps.send(ready)
                if time.monotonic() > deadline:
                    # A cancel can get lost, so it is repeated.
                    deadline = time.monotonic() + CANCEL_SECS
                    self.cancel_safe(timeout=CANCEL_SECS)
        except StopIteration as finished:
            return finished.value


class DatabaseWrapper(base.DatabaseWrapper):
    paused_until: ClassVar[dict[str, float]] = {}  # by alias, for the whole process
    trusted_until = 0.0

    def get_new_connection(self, conn_params: dict[str, Any]) -> Any:
        if time.monotonic() < self.paused_until.get(self.alias, 0):
            raise psycopg.OperationalError("the database has just failed to answer")
        try:
            connection = super().get_new_connection(conn_params)
        except psycopg.errors.ConnectionTimeout:
            self.paused_until[self.alias] = time.monotonic() + PAUSE_SECS
            raise
        connection.__class__ = LimitedConnection  # Django has no setting for the class
        return connection

    def is_usable(self) -> bool:
        if self.connection is None or self.connection.closed:
            return False
        wire = self.connection.pgconn
        trusted = time.monotonic() < self.trusted_until and not self.errors_occurred
        if trusted and not has_input(wire, within=0):
            return True
        usable = answers(wire)
        self.trusted_until = time.monotonic() + TRUST_SECS
        return usable


def has_input(wire: Any, *, within: float) -> bool:
    poll = select.poll()
    poll.register(wire.socket, select.POLLIN)
    return bool(poll.poll(within * 1000))


def answers(wire: Any) -> bool:
    """Unlike Django's own check, this one gives up on a server that has frozen."""
    statuses: list[int] = []
    try:
        wire.send_query(b"SELECT 1")
        while True:
            while wire.is_busy():
                if not has_input(wire, within=PING_SECS):
                    return False
                wire.consume_input()
            if (result := wire.get_result()) is None:
                return statuses == [ExecStatus.TUPLES_OK]
            statuses.append(result.status)
    except psycopg.OperationalError:
        return False
