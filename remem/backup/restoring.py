"""Restoring a backup: in one transaction, into the schema that it was taken from."""

from collections.abc import Iterable
from hashlib import sha256
from itertools import groupby
from typing import Any

from django.contrib.auth.models import User
from django.db import DataError, IntegrityError, ProgrammingError, connection, transaction
from django.db.migrations.executor import MigrationExecutor
from django.db.migrations.loader import MigrationLoader
from django.db.models import F, Max
from psycopg.sql import SQL

from memories import db
from memories.access import DEFAULT_ACTOR
from memories.embedding import registry
from memories.index import hnsw
from memories.models import ApiKey, EmbeddingModel, Event, Memory, Profile
from memories.search import profiles
from memories.vocabulary import Role
from remem.backup import layout
from remem.backup.archive import DAMAGED, Manifest, Member, too_new
from remem.errors import Failure
from remem.postgres.schema import first_line

# A restore that has loaded its rows and isn't finished says so in this table's comment, which
# commits with the rows, and needs no place in the schema of an earlier release.
NOTE = "COMMENT ON TABLE remem_event IS {}"


def load(manifest: Manifest, members: Iterable[Member]) -> None:
    """Fill an empty, migrated store. Then migrate it again, `rebuild_derived` and `finish`.

    If those steps were interrupted, the rows are there already, and are left as they are.
    """
    loader = MigrationLoader(connection)
    if not layout.all_known(loader, manifest.migrations):
        raise too_new(manifest.remem_version)
    if sorted(manifest.tables) != layout.backed_up(loader, manifest.migrations):
        raise Failure(DAMAGED)
    if db.rows("SELECT obj_description('remem_event'::regclass, 'pg_class')") == [
        (_note(manifest),)
    ]:
        return
    present = layout.tables(loader, sorted(loader.graph.nodes))
    # Before the lock too, so that a mistaken command never holds up a store that is in use.
    _require_empty()
    with transaction.atomic(), connection.cursor() as cursor:
        cursor.execute(layout.SETTINGS)
        cursor.execute(SQL("LOCK {}").format(layout.quoted(present)))
        _require_empty()
        if manifest.migrations != layout.applied(loader):
            _rebuild(cursor, present, layout.nodes(loader, manifest.migrations))
            present = list(manifest.tables)
        cursor.execute(SQL("TRUNCATE {}").format(layout.quoted(present)))
        try:
            _copy(cursor, manifest, members)
            connection.check_constraints()
        except (DataError, IntegrityError, ProgrammingError) as error:
            raise Failure(f"{DAMAGED} Postgres says: {first_line(error)}.") from error
        _set_sequences(cursor, manifest)
        cursor.execute(SQL(NOTE).format(_note(manifest)))


def _note(manifest: Manifest) -> str:
    """It names the last event, so that it no longer fits a store that has been used since."""
    last = Event.objects.aggregate(last=Max("id"))["last"]
    return f"Restoring the backup {sha256(manifest.dumps()).hexdigest()}, up to event {last}."


def _require_empty() -> None:
    """Empty is what a first start leaves: one admin key, one login and the global profile."""
    first_key = ApiKey.objects.filter(actor=DEFAULT_ACTOR, role=Role.ADMIN).values("pk")[:1]
    beyond = {
        "memories": Memory.objects.all(),
        "keys": ApiKey.objects.exclude(pk__in=first_key),
        "logins": User.objects.all()[1:],
        "profiles": Profile.objects.exclude(name=profiles.GLOBAL),
    }
    if found := [what for what, rows in beyond.items() if rows.exists()]:
        raise Failure(
            f"The store is not empty: it has {' and '.join(found)} of its own."
            " Restore into a new folder with --data-dir, or into a new database."
        )


def _rebuild(cursor: Any, tables: list[str], migrations: list[tuple[str, str]]) -> None:
    """Replace the schema with an earlier one, by migrating from nothing."""
    cursor.execute(SQL("DROP TABLE {}").format(layout.quoted([*tables, "django_migrations"])))
    executor = MigrationExecutor(connection)
    whole = executor.migration_plan(executor.loader.graph.leaf_nodes())
    plan = [step for step in whole if (step[0].app_label, step[0].name) in migrations]
    executor.migrate(migrations, plan)
    # Rows that migrations added have checks pending, and TRUNCATE would refuse.
    connection.check_constraints()


def _copy(cursor: Any, manifest: Manifest, members: Iterable[Member]) -> None:
    for folder, parts in groupby(members, lambda member: member.name.rpartition("/")[0]):
        name = folder.removeprefix("tables/")
        if name not in manifest.tables:
            raise Failure(DAMAGED)
        statement = layout.copy_statement(name, manifest.tables[name], inward=True)
        with connection.wrap_database_errors, cursor.copy(statement) as stream:
            for part in parts:
                stream.write(part.data)


def _set_sequences(cursor: Any, manifest: Manifest) -> None:
    for name, table in manifest.tables.items():
        for column, last in table.sequences.items():
            cursor.execute(
                "SELECT setval(pg_get_serial_sequence(%s, %s), %s, %s)",
                [name, column, last or 1, last is not None],
            )


def rebuild_derived() -> None:
    """Make what a backup doesn't hold: the planner's statistics and the HNSW indexes."""
    # Marked first, so that a worker finishes this if we are interrupted.
    EmbeddingModel.objects.update(generation=F("generation") + 1, churn=0)
    registry.sync()
    with connection.cursor() as cursor:
        tables = connection.introspection.django_table_names(only_existing=True)
        cursor.execute(SQL("ANALYZE {}").format(layout.quoted(tables)))
    for model in EmbeddingModel.objects.all():
        if dimensions := registry.dimensions(model):
            hnsw.grow(model.id, dimensions)


def finish() -> None:
    """From here on, the store is one in use, which no restore may enter."""
    with connection.cursor() as cursor:
        cursor.execute(SQL(NOTE).format(None))
