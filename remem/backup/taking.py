"""Taking a backup, while the server goes on reading and writing."""

from collections.abc import Generator, Iterator
from contextlib import ExitStack, closing
from datetime import datetime
from typing import Any

from django.db import DEFAULT_DB_ALIAS, connections
from django.db.migrations.loader import MigrationLoader
from psycopg.sql import SQL

from memories.errors import Conflict
from remem import __version__
from remem.backup import archive, layout
from remem.backup.archive import Manifest, Member, Table
from remem.pieces import gathered

COLUMNS = """
    SELECT attname, format_type(atttypid, NULL), counter IS NOT NULL,
           pg_sequence_last_value(counter::regclass)
    FROM pg_attribute, pg_get_serial_sequence(attrelid::regclass::text, attname) AS counter
    WHERE attrelid = %s::regclass AND attnum > 0 AND NOT attisdropped AND attgenerated = ''
    ORDER BY attnum
"""
# As text these are several times larger and slower. Other tables stay readable without Remem.
BINARY_TYPES = {"halfvec", "bytea"}


class Backup:
    """One snapshot, held on a connection of its own until `close`. Iterate for the file's bytes."""

    def __init__(self, now: datetime) -> None:
        self.now = now
        with ExitStack() as stack:
            database = connections.create_connection(DEFAULT_DB_ALIAS)
            stack.callback(database.close)
            self.manifest = _take_snapshot(database, now)
            self._members = stack.enter_context(closing(_members(database, self.manifest)))
            self.close = stack.pop_all().close

    def __iter__(self) -> Iterator[bytes]:
        return archive.pack(self._members, int(self.now.timestamp()))


def _take_snapshot(database: Any, now: datetime) -> Manifest:
    database.set_autocommit(False)
    with database.cursor() as cursor:
        cursor.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
        cursor.execute(layout.SETTINGS)
        loader = MigrationLoader(database)
        migrations = layout.applied(loader)
        if not layout.all_known(loader, migrations):
            raise Conflict("A newer installation has migrated this database. Back it up with that.")
        names = layout.backed_up(loader, migrations)
        if "remem_memory" not in names:
            raise Conflict("This database holds no Remem store, so there is nothing to back up.")
        # Only a migration has to wait for this lock.
        cursor.execute(SQL("LOCK {} IN ACCESS SHARE MODE").format(layout.quoted(names)))
        tables = {name: _describe(cursor, name) for name in names}
        cursor.execute("SELECT count(*) FROM remem_memory")
        [memories] = cursor.fetchone()
    created_at = now.strftime("%Y-%m-%dT%H:%M:%SZ")
    return Manifest(__version__, created_at, memories, migrations, tables)


def _describe(cursor: Any, name: str) -> Table:
    # Sequences ignore snapshots. Read after ours began, each is past every value that we see.
    cursor.execute(COLUMNS, [name])
    rows = cursor.fetchall()
    return Table(
        columns=[column for column, *_ in rows],
        format="binary" if any(kind in BINARY_TYPES for _, kind, *_ in rows) else "text",
        sequences={column: last for column, _, counted, last in rows if counted},
    )


def _members(database: Any, manifest: Manifest) -> Generator[Member, None, None]:
    yield Member(archive.MANIFEST, manifest.dumps())
    for name, table in manifest.tables.items():
        statement = layout.copy_statement(name, table, inward=False)
        with (
            database.wrap_database_errors,
            database.cursor() as cursor,
            cursor.copy(statement) as rows,
        ):
            for number, part in enumerate(gathered(rows, archive.PART_BYTES)):
                yield Member(f"tables/{name}/{number:06}", part)
