"""`remem manage`, which is also all there is to manage.py."""

import argparse
from typing import Any

from remem import config
from remem.cli.store import add_store_options
from remem.errors import Failure

NEED_NO_DATABASE = {"help", "version", "check", "diffsettings", "findstatic", "spectacular"}
NEED_NO_TABLES = {
    *("migrate", "makemigrations", "showmigrations", "sqlmigrate", "squashmigrations"),
    *("optimizemigration", "shell", "dbshell", "inspectdb", "collectstatic", "startapp", "test"),
}


def register(subparsers: Any) -> None:
    parser = subparsers.add_parser("manage", help="run a Django management command")
    add_store_options(parser)
    parser.add_argument("arguments", nargs=argparse.REMAINDER, help="such as: changepassword admin")
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> None:
    config.apply_flags(config=args.config, data_dir=args.data_dir)
    execute(["remem manage", *args.arguments])


def execute(argv: list[str]) -> None:
    from django.core.management import execute_from_command_line

    from remem import bootstrap

    # Remem's own flags may also follow Django's command.
    parser = argparse.ArgumentParser(argv[0], add_help=False, allow_abbrev=False)
    add_store_options(parser)
    flags, argv = parser.parse_known_args(argv)
    config.apply_flags(config=flags.config, data_dir=flags.data_dir)
    command = argv[1] if len(argv) > 1 else "help"
    if command.lstrip("-") in NEED_NO_DATABASE or {"-h", "--help"} & set(argv):
        bootstrap.load_config()
        bootstrap.setup_django()
    elif command in NEED_NO_TABLES:
        bootstrap.open_store(migrate=False)
    else:
        _open_existing_store()
    execute_from_command_line(argv)


def _open_existing_store() -> None:
    """A mistyped folder must not become a new, empty store."""
    from django.db import connection

    from remem import bootstrap
    from remem.postgres.embedded import Cluster

    loaded = config.load()
    if not loaded.database_url and not Cluster(loaded).folder.exists():
        raise Failure(
            f"There is no Remem database in {loaded.data_dir}. Name the server's data folder with"
            " --data-dir or REMEM_DATA_DIR, or its database with DATABASE_URL."
        )
    bootstrap.open_store(migrate=False)
    if "remem_memory" not in connection.introspection.table_names():
        where = "at DATABASE_URL" if loaded.database_url else f"in {loaded.data_dir}"
        raise Failure(
            f"The database {where} has none of Remem's tables. Is it the one that the server uses?"
        )
