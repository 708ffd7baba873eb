"""For the commands that work on the database, and not through a running server."""

import argparse

from remem import config


def add_store_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--config", metavar="FILE", help=f"default: ./{config.FILE_NAME}")
    parser.add_argument("--data-dir", metavar="FOLDER", help="default: ~/.local/share/remem")


def open_store(args: argparse.Namespace) -> config.Config:
    """Set up Django on a migrated database. An embedded one runs until the command ends."""
    from remem import bootstrap

    config.apply_flags(config=args.config, data_dir=args.data_dir)
    return bootstrap.open_store()
