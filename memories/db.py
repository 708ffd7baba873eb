"""SQL for the paths where the ORM's own work would cost more than the query."""

import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import psycopg
from django.db import DEFAULT_DB_ALIAS, OperationalError, connections, transaction
from django.db.models import Model
from numpy.typing import NDArray
from pgvector import HalfVector
from pgvector.psycopg.halfvec import HalfVectorBinaryDumper

from memories import jsontext

# By default Postgres waits two hours for a machine that has vanished, and keeps its locks.
NOTICE_A_LOST_NODE = """
    SELECT set_config('tcp_keepalives_idle', '10', false),
           set_config('tcp_keepalives_interval', '5', false),
           set_config('tcp_keepalives_count', '3', false)
"""
# Managed hosts keep extensions in a schema of their own, which a new role doesn't search.
FIND_PGVECTOR = """
    SELECT set_config(
        'search_path', current_setting('search_path') || ', ' || extnamespace::regnamespace, false
    )
    FROM pg_extension WHERE extname = 'vector' AND to_regtype('halfvec') IS NULL
"""
# For a transaction that lasts as long as a job or a download. The second is new in Postgres 17.
NO_TIME_LIMIT = """
    SELECT set_config(name, '0', true) FROM pg_settings
    WHERE name IN ('idle_in_transaction_session_timeout', 'transaction_timeout')
"""
USE_INDEXES = """
    SELECT set_config('enable_seqscan', 'off', true)
        || set_config('enable_sort', 'off', true)
        || set_config('enable_incremental_sort', 'off', true)
        || set_config('jit', 'off', true)
        || set_config('max_parallel_workers_per_gather', '0', true)
        || set_config('hnsw.ef_search', %(breadth)s, true)
        || set_config('hnsw.iterative_scan', 'relaxed_order', true)
"""

Params = Mapping[str, Any] | Sequence[Any]

# The alias of the database that has been chosen for the read in progress.
reading_from: ContextVar[str | None] = ContextVar("reading_from", default=None)


@contextmanager
def read_from(alias: str) -> Iterator[None]:
    """Send the ORM's reads, and every statement of this module, to that database."""
    before = reading_from.set(alias)
    try:
        yield
    finally:
        reading_from.reset(before)


class Router:
    """Whatever was read from a replica leads back to the primary."""

    def db_for_read(self, model: type[Model], **_: object) -> str:
        return reading_from.get() or DEFAULT_DB_ALIAS

    def db_for_write(self, model: type[Model], **_: object) -> str:
        return DEFAULT_DB_ALIAS

    def allow_relation(self, *_: Model, **__: object) -> bool:
        return True

    def allow_migrate(self, alias: str, app_label: str, **_: object) -> bool:
        return alias == DEFAULT_DB_ALIAS


def set_up(connection: Any, **_: object) -> None:
    """Make a new connection send vectors in binary, and keep plans where that is safe."""
    raw, connection.kept_cursors = connection.connection, {}
    raw.adapters.register_dumper(HalfVector, HalfVectorBinaryDumper)
    # A pooler invents the process id that it reports, and may hand each transaction to another
    # server process, which wouldn't know our prepared statements.
    if raw.execute("SELECT pg_backend_pid()").fetchone()[0] == raw.info.backend_pid:
        raw.execute(NOTICE_A_LOST_NODE)
        raw.execute(FIND_PGVECTOR)
        # Postgres would plan most statements with an array anew, which takes longer than they do.
        raw.execute("SET plan_cache_mode = force_generic_plan")
        raw.prepare_threshold = 0


@cache
def sql(name: str, **parts: str) -> str:
    """The statement in the file of this name, which lies beside the module that runs it.

    Any `parts` fill its placeholders in braces. They must not vary from request to request.
    """
    [file] = Path(__file__).parent.glob(f"*/{name}.sql")
    return file.read_text().format(**parts) if parts else file.read_text()


class _Cursor(psycopg.Cursor[Any]):
    """Sends parameters apart from the statement, so that its plan can be kept, and reads binary."""

    # A cursor that is given the very same string again keeps its converters of values too.
    kept: str | None = None

    def execute(self, query: Any, params: Any = None, **_: Any) -> Any:
        return super().execute(self.kept or query, params, binary=True, prepare=bool(self.kept))


def rows(statement: str, params: Params | None = None, *, keep_plan: bool = True) -> list[Any]:
    """Run a statement and return its rows. Turn `keep_plan` off where its text varies."""
    connection: Any = connections[_alias()]
    connection.close_if_health_check_failed()
    connection.ensure_connection()
    # psycopg doesn't tell Django's query log the text of a statement whose plan is kept.
    keep_plan = keep_plan and not connection.queries_logged
    with connection.wrap_database_errors:
        cursor = connection.kept_cursors.get(statement) if keep_plan else None
        if cursor is None:
            cursor = _Cursor(connection.connection)
            if keep_plan:
                cursor.kept, connection.kept_cursors[statement] = statement, cursor
        # Django's wrapper feeds the query log, and calls any `execute_wrapper`.
        wrap = connection.make_debug_cursor if connection.queries_logged else connection.make_cursor
        wrap(cursor).execute(statement, params or {})
        found = [] if cursor.rownumber is None else cursor.fetchall()
        if cursor.pgresult is not None:
            cursor.pgresult.clear()
        return found


def execute(statement: str, params: Params | None = None, *, keep_plan: bool = True) -> None:
    rows(statement, params, keep_plan=keep_plan)


@contextmanager
def using_indexes(*, hnsw_breadth: int = 40) -> Iterator[None]:
    """A transaction for statements that read one namespace's part of a table.

    The planner goes by the average namespace, so beside one large tenant it would read the whole
    table for a small one. `hnsw_breadth` is how many neighbours an HNSW search keeps in view.
    """
    with transaction.atomic(using=_alias(), savepoint=False):
        execute(USE_INDEXES, {"breadth": str(hnsw_breadth)})
        yield


def _alias() -> str:
    return reading_from.get() or DEFAULT_DB_ALIAS


def array(numbers: Iterable[int]) -> str:
    """Whole numbers as one parameter, several times faster than psycopg sends a list."""
    return "{" + ",".join(map(str, numbers)) + "}"


def matrix(joined: bytes, count: int) -> NDArray[np.float32]:
    """`count` results of `halfvec_send`, one after the other, as rows."""
    halves = np.frombuffer(joined, ">f2").reshape(count, -1 if count else 2)
    # pgvector's binary form starts with two 16-bit numbers.
    return halves[:, 2:].astype(np.float32)


def json_rows(values: Iterable[Mapping[str, Any]]) -> str:
    """Rows as one parameter, for `json_populate_recordset`."""
    return jsontext.dumps(list(values)).decode()


def durability() -> str | None:
    """`synchronous_commit` for a counter: off, or the default if it joins a caller's commit."""
    return None if connections[DEFAULT_DB_ALIAS].in_atomic_block else "off"


@cache
def _insertion(model: type[Model]) -> tuple[list[str], str]:
    names = [field.attname for field in model._meta.concrete_fields if not field.auto_created]
    table, columns = model._meta.db_table, ", ".join(f'"{name}"' for name in names)
    return names, (
        f"INSERT INTO {table} ({columns}) SELECT {columns}"
        f" FROM json_populate_recordset(NULL::{table}, %(values)s::json)"
    )


def insert(objects: Sequence[Model]) -> None:
    """Like `bulk_create`, at a tenth of its cost."""
    if objects:
        names, statement = _insertion(type(objects[0]))
        values = json_rows({name: each.__dict__[name] for name in names} for each in objects)
        execute(statement, {"values": values})
        for instance in objects:
            instance._state.adding = False


def update(objects: Sequence[Model], fields: Iterable[str]) -> None:
    """Like `bulk_update`, whose time grows with the square of the rows."""
    if not objects:
        return
    table, names = objects[0]._meta.db_table, sorted(fields)
    pk = objects[0]._meta.pk.attname
    assignments = ", ".join(f'"{name}" = new."{name}"' for name in names)
    values = [{name: getattr(instance, name) for name in (pk, *names)} for instance in objects]
    execute(
        f"UPDATE {table} SET {assignments}"
        f" FROM json_populate_recordset(NULL::{table}, %(values)s::json) AS new"
        f" WHERE {table}.{pk} = new.{pk}",
        {"values": json_rows(values)},
        keep_plan=False,
    )


@contextmanager
def alone(job: str) -> Iterator[None]:
    """Wait until no other process on any node does `job`, which may run outside a transaction.

    The lock belongs to a transaction on a second connection, as a session's lock wouldn't
    survive a pooler. We poll since a waiting statement holds a snapshot, which a concurrent
    index build would wait for in turn. Should that connection be cut, the job's next statement
    fails, as another process may have taken over.
    """
    with closing(connections.create_connection(DEFAULT_DB_ALIAS)) as second:
        second.set_autocommit(False)
        while True:
            with second.cursor() as cursor:
                cursor.execute(NO_TIME_LIMIT)
                cursor.execute("SELECT pg_try_advisory_xact_lock(hashtext(%s))", [f"remem {job}"])
                if cursor.fetchone()[0]:
                    break
            second.rollback()
            time.sleep(0.05)

        def while_held(execute: Callable[..., Any], *statement: Any) -> Any:
            # Only once, so that the failure can still be rolled back and recorded.
            if second.connection is not None and not second.is_usable():
                second.close()
                raise OperationalError(f"the connection that held the lock for {job} was lost")
            return execute(*statement)

        with connections[DEFAULT_DB_ALIAS].execute_wrapper(while_held):
            yield
