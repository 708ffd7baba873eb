"""`remem start`, `remem status` and `remem stop`."""

import argparse
import sys
from typing import Any

from remem import bootstrap, config
from remem.cli import detached, local, output
from remem.cli.store import add_store_options
from remem.coding.project import Project

NOT_RUNNING = 3  # as init scripts and systemctl have it


def register(subparsers: Any) -> None:
    for name, run, help in (
        ("start", start, "run the server in the background, unless it runs"),
        ("status", status, "show whether the server runs, and the projects that are set up"),
        ("stop", stop, "stop the server on this machine"),
    ):
        parser = subparsers.add_parser(name, help=help)
        add_store_options(parser)
        parser.set_defaults(run=run)
        if run is status:
            output.add_json_option(parser)


def _config(args: argparse.Namespace) -> config.Config:
    config.apply_flags(config=args.config, data_dir=args.data_dir)
    return bootstrap.load_config()


def start(args: argparse.Namespace) -> None:
    loaded = _config(args)
    if sys.stderr.isatty() and not local.announced(loaded):
        print("Starting Remem ...", file=sys.stderr)
    url, started = detached.start(loaded)
    print(f"Remem is {'now' if started else 'already'} running at {url}. `remem stop` stops it.")


def status(args: argparse.Namespace) -> int:
    loaded = _config(args)
    url, pid, log = local.running_url(loaded), detached.pid(loaded), loaded.data_dir / detached.LOG
    projects = [
        {"namespace": each.namespace, "clients": clients, "folder": folder}
        for each in Project.all(loaded)
        for folder, clients in {each.folder: each.clients, **each.elsewhere}.items()
        if clients
    ]
    if args.json:
        output.print_json(
            {"url": url, "pid": pid, "data_dir": str(loaded.data_dir), "projects": projects}
        )
    else:
        process = f", as process {pid}" if pid else ""
        print(f"Remem is running at {url}{process}." if url else "Remem is not running.")
        print(f"Data  {output.plain(loaded.data_dir)}")
        if log.exists():
            print(f"Log   {output.plain(log)}")
        if projects:
            print()
            rows = [(p["namespace"], ", ".join(p["clients"]), p["folder"]) for p in projects]
            output.table(["namespace", "clients", "project"], rows)
        print("\n`remem open` shows the memories in your browser.")
    return 0 if url else NOT_RUNNING


def stop(args: argparse.Namespace) -> None:
    print("Remem has stopped." if detached.stop(_config(args)) else "Remem is not running.")
