"""Checks that the database can hold Remem, and migrates it, one node at a time."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

from django.core.management import call_command
from django.db import DEFAULT_DB_ALIAS, DatabaseError, OperationalError, connection, connections
from django.db.migrations.executor import MigrationExecutor

from remem.errors import Failure

OLDEST_PGVECTOR = (0, 8)
START_LOCK = int.from_bytes(b"remem")


def migrate() -> None:
    connect()
    if not is_behind():
        return
    with one_node_at_a_time():
        enable_pgvector()
        try:
            call_command("migrate", interactive=False, verbosity=0, skip_checks=True)
        except DatabaseError as error:
            raise Failure(f"Cannot migrate the database: {first_line(error)}.") from error


def connect() -> None:
    try:
        connection.ensure_connection()
    except OperationalError as error:
        raise Failure(f"Cannot connect to the database: {first_line(error)}.") from error


def is_behind() -> bool:
    executor = MigrationExecutor(connection)
    return bool(executor.migration_plan(executor.loader.graph.leaf_nodes()))


@contextmanager
def one_node_at_a_time() -> Iterator[None]:
    """Hold a lock in an open transaction on a second connection.

    A session lock would be lost behind PgBouncer, which keeps a server for a transaction only.
    """
    with closing(connections.create_connection(DEFAULT_DB_ALIAS)) as holder:
        holder.set_autocommit(False)
        with holder.cursor() as cursor:
            cursor.execute("SET LOCAL idle_in_transaction_session_timeout = 0")
            cursor.execute("SET LOCAL statement_timeout = 0")
            cursor.execute("SELECT pg_advisory_xact_lock(%s)", [START_LOCK])
        yield
        holder.rollback()


def enable_pgvector() -> None:
    with connection.cursor() as cursor:
        cursor.execute(
            "SELECT installed_version, default_version FROM pg_available_extensions"
            " WHERE name = 'vector'"
        )
        check_pgvector(*(cursor.fetchone() or (None, None)))
        try:
            cursor.execute("CREATE EXTENSION IF NOT EXISTS vector")
        except DatabaseError as error:
            raise Failure(
                f"Cannot enable pgvector: {first_line(error)}. "
                "As a superuser, run CREATE EXTENSION vector in this database."
            ) from error


def check_pgvector(installed: str | None, available: str | None) -> None:
    def will_do(version: str) -> bool:
        return tuple(int(part) for part in version.split(".")[:2]) >= OLDEST_PGVECTOR

    how = "see https://github.com/pgvector/pgvector#installation"
    if available is None:
        raise Failure(f"This PostgreSQL server has no pgvector. Install 0.8 or later ({how}).")
    if not will_do(installed or available):
        update = "ALTER EXTENSION vector UPDATE in this database"
        remedy = f"Run {update}" if will_do(available) else f"Install it ({how})"
        raise Failure(f"pgvector is at {installed or available}, and Remem needs 0.8. {remedy}.")


def first_line(error: Exception) -> str:
    return " ".join(str(error).partition("\n")[0].split()).rstrip(".")
