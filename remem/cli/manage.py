"""`remem manage`, which is also all there is to manage.py."""

import argparse
from typing import Any

from remem import config
from remem.cli.store import add_store_options

NEED_NO_DATABASE = {"help", "version", "check", "diffsettings", "findstatic", "spectacular"}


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

    command = argv[1] if len(argv) > 1 else "help"
    if command.lstrip("-") in NEED_NO_DATABASE or {"-h", "--help"} & set(argv):
        bootstrap.load_config()
        bootstrap.setup_django()
    else:
        bootstrap.open_store(migrate=False)
    execute_from_command_line(argv)
