"""`remem serve`."""

import argparse
import signal
import sys
from typing import Any

from remem import config
from remem.cli.store import add_store_options


def register(subparsers: Any) -> None:
    parser = subparsers.add_parser("serve", help="run the server, its database and its tasks")
    parser.add_argument("--host", help="address to listen on (default: 127.0.0.1)")
    parser.add_argument("--port", help="default: 4545")
    parser.add_argument("--workers", metavar="N", help="web processes (default: 2)")
    parser.add_argument("--only", choices=["web", "worker"], help="run one half of the server")
    # As `remem start` runs it: the output is a log, which is no place for the first key and login.
    parser.add_argument("--unattended", action="store_true", help=argparse.SUPPRESS)
    add_store_options(parser)
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> None:
    from remem import bootstrap, datadir
    from remem.serve import locks

    signal.signal(signal.SIGTERM, lambda *_: sys.exit())  # so that Postgres is stopped as well
    names = ("config", "data_dir", "host", "port", "workers")
    config.apply_flags(**{name: getattr(args, name) for name in names})
    loaded = bootstrap.load_config()
    halves = [args.only] if args.only else ["web", "worker"]

    # What fails quickly comes before what downloads.
    datadir.create(loaded.data_dir)
    held = locks.data_folder(loaded, halves)
    listener = locks.port(loaded) if "web" in halves else None
    if listener and held:
        locks.announce(loaded)
    if sys.stderr.isatty():
        print("Starting Remem ...", file=sys.stderr)
    cluster = bootstrap.start_database(loaded)
    bootstrap.setup_django()
    bootstrap.prepare_schema(loaded)

    from remem.serve import startup

    startup.run(
        loaded,
        listener=listener,
        with_worker="worker" in halves,
        cluster=cluster,
        locks=held,
        unattended=args.unattended,
    )
