"""Which tables a backup holds, and the statements that taking and restoring one share.

The migrations name the tables, as the database may hold other programs' too.
"""

from collections.abc import Collection, Iterable

from django.db.migrations.loader import MigrationLoader
from psycopg.sql import SQL, Composed, Identifier

from memories import db
from remem.backup.archive import Table

# What is bound to one installation's signing key, or over within minutes.
APPS_LEFT_OUT = {"axes", "sessions"}
TABLES_LEFT_OUT = {
    "remem_census",
    "remem_signingkey",
    "remem_submission",
    "remem_worker",
    "django_q_ormq",
    "django_q_task",
}
# Local to the transaction, so that they hold through a pooler and leave nothing behind in it.
SETTINGS = f"""
    SET LOCAL statement_timeout = 0;
    SET LOCAL DateStyle = ISO;
    SET LOCAL extra_float_digits = 3;
    {db.NO_TIME_LIMIT}
"""


def applied(loader: MigrationLoader) -> list[str]:
    """The database's state, as the migrations that matter to a backup."""
    keys = loader.applied_migrations or ()
    return sorted(f"{app}.{name}" for app, name in keys if app not in APPS_LEFT_OUT)


def nodes(loader: MigrationLoader, migrations: Collection[str]) -> list[tuple[str, str]]:
    return [key for key in sorted(loader.graph.nodes) if ".".join(key) in migrations]


def all_known(loader: MigrationLoader, migrations: Collection[str]) -> bool:
    replaced = [key for squashed in loader.replacements.values() for key in squashed.replaces]
    return set(migrations) <= {".".join(key) for key in (*loader.disk_migrations, *replaced)}


def tables(loader: MigrationLoader, among: list[tuple[str, str]]) -> list[str]:
    """The tables that exist once the migrations `among` have been applied."""
    models = loader.project_state(among).apps.get_models(include_auto_created=True)
    return sorted({model._meta.db_table for model in models})


def backed_up(loader: MigrationLoader, migrations: Collection[str]) -> list[str]:
    present = tables(loader, nodes(loader, migrations))
    return [table for table in present if table not in TABLES_LEFT_OUT]


def quoted(identifiers: Iterable[str]) -> Composed:
    return SQL(", ").join(map(Identifier, identifiers))


def copy_statement(name: str, table: Table, *, inward: bool) -> Composed:
    # FREEZE marks the pages as visible to all, which index-only scans need.
    way = "FROM STDIN (FREEZE, FORMAT {})" if inward else "TO STDOUT (FORMAT {})"
    statement = SQL("COPY {} ({}) " + way)
    return statement.format(Identifier(name), quoted(table.columns), Identifier(table.format))
