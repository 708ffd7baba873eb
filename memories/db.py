"""SQL for the paths where the ORM's own work would cost more than the query."""

import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from functools import cache
from importlib.resources import files
from operator import attrgetter
from typing import Any

import psycopg
from django.db import DEFAULT_DB_ALIAS, connections
from django.db.models import Model
from pgvector import HalfVector
from pgvector.psycopg.halfvec import HalfVectorBinaryDumper

from memories import jsontext

# By default Postgres waits two hours for a machine that has vanished, and keeps its locks.
NOTICE_A_LOST_NODE = """
    SELECT set_config('tcp_keepalives_idle', '10', false),
           set_config('tcp_keepalives_interval', '5', false),
           set_config('tcp_keepalives_count', '3', false)
"""


def set_up(connection: Any, **_: object) -> None:
    """Make a new connection send vectors in binary, and keep plans where that is safe."""
    raw = connection.connection
    raw.adapters.register_dumper(HalfVector, HalfVectorBinaryDumper)
    # A pooler invents the process id that it reports, and may hand each transaction to another
    # server process, which wouldn't know our prepared statements.
    if raw.execute("SELECT pg_backend_pid()").fetchone()[0] == raw.info.backend_pid:
        raw.execute(NOTICE_A_LOST_NODE)
        raw.prepare_threshold = 0


@cache
def sql(name: str) -> str:
    return files("memories").joinpath("sql", f"{name}.sql").read_text()


class _Cursor(psycopg.Cursor[Any]):
    """Sends parameters apart from the statement, and reads results in binary."""

    keep_plan = True

    def execute(self, query: Any, params: Any = None, **_: Any) -> Any:
        return super().execute(query, params, binary=True, prepare=self.keep_plan)


def _cursor() -> Any:
    """That cursor under Django's errors and query log."""
    connection: Any = connections[DEFAULT_DB_ALIAS]
    connection.close_if_health_check_failed()
    connection.ensure_connection()
    with connection.wrap_database_errors:
        cursor = _Cursor(connection.connection)
    return connection._prepare_cursor(cursor)


def rows(
    statement: str, params: Mapping[str, Any] | None = None, *, keep_plan: bool = True
) -> list[Any]:
    """Run one statement and return its rows, if it has any.

    Turn `keep_plan` off where the text varies from call to call.
    """
    with _cursor() as wrapper:
        cursor = wrapper.cursor
        cursor.keep_plan = keep_plan
        wrapper.execute(statement, params or {})
        return cursor.fetchall() if cursor.rownumber is not None else []


def array(numbers: Iterable[int]) -> str:
    """Whole numbers as one parameter, several times faster than psycopg sends a list."""
    return "{" + ",".join(map(str, numbers)) + "}"


def json_rows(values: Iterable[Mapping[str, Any]]) -> str:
    """Rows as one parameter, for `json_populate_recordset`."""
    return jsontext.dumps(list(values)).decode()


def durability() -> str:
    """The `synchronous_commit` for a counter: off, unless it would weaken a caller's commit."""
    return "on" if connections[DEFAULT_DB_ALIAS].in_atomic_block else "off"


@cache
def _columns(model: type[Model]) -> tuple[list[str], list[str]]:
    """The columns that we fill, and the types to send them as."""
    fields = [field for field in model._meta.concrete_fields if not field.auto_created]
    types = [str(field.db_type(connections[DEFAULT_DB_ALIAS])) for field in fields]
    # A vector goes as the bytes of its binary form.
    return [field.attname for field in fields], [t.replace("halfvec", "bytea") for t in types]


def copy(model: type[Model], values: Iterable[Sequence[Any]]) -> None:
    """Insert rows, each with the model's fields in their order, less an automatic id."""
    names, types = _columns(model)
    columns = ", ".join(f'"{name}"' for name in names)
    statement = f"COPY {model._meta.db_table} ({columns}) FROM STDIN (FORMAT BINARY)"
    with _cursor() as cursor, cursor.db.wrap_database_errors, cursor.copy(statement) as stream:
        stream.set_types(types)
        for row in values:
            stream.write_row(row)


def insert(objects: Sequence[Model]) -> None:
    """Like `bulk_create`, at a tenth of its cost."""
    if objects:
        model = type(objects[0])
        copy(model, map(attrgetter(*_columns(model)[0]), objects))
        for instance in objects:
            instance._state.adding = False


def update(objects: Sequence[Model], fields: Iterable[str]) -> None:
    """Like `bulk_update`, whose time grows with the square of the rows."""
    if not objects:
        return
    table, names = objects[0]._meta.db_table, sorted(fields)
    assignments = ", ".join(f'"{name}" = new."{name}"' for name in names)
    values = [{name: getattr(instance, name) for name in ("id", *names)} for instance in objects]
    rows(
        f"UPDATE {table} SET {assignments}"
        f" FROM json_populate_recordset(NULL::{table}, %(values)s::text::json) AS new"
        f" WHERE {table}.id = new.id",
        {"values": json_rows(values)},
        keep_plan=False,
    )


@contextmanager
def alone(job: str) -> Iterator[None]:
    """Wait until no other process on any node does `job`, which may run outside a transaction.

    The lock belongs to a transaction on a second connection, as a session's lock wouldn't
    survive a pooler. We poll since a waiting statement holds a snapshot, which a concurrent
    index build would wait for in turn.
    """
    with closing(connections.create_connection(DEFAULT_DB_ALIAS)) as second:
        second.set_autocommit(False)
        while True:
            with second.cursor() as cursor:
                cursor.execute("SELECT pg_try_advisory_xact_lock(hashtext(%s))", [f"remem {job}"])
                if cursor.fetchone()[0]:
                    break
            second.rollback()
            time.sleep(0.05)
        yield
