"""`remem demo`, which gives a newcomer something to look at."""

import argparse
from typing import Any

from remem.cli.store import add_store_options, open_store


def register(subparsers: Any) -> None:
    parser = subparsers.add_parser(
        "demo",
        help="fill a namespace with made-up memories",
        description="Fill an empty namespace with made-up memories of several ages. This works on"
        " the database, with or without a running server.",
    )
    parser.add_argument("--namespace", metavar="NAME", default="demo", help="default: demo")
    add_store_options(parser)
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> None:
    open_store(args)
    from django.utils import timezone

    from remem.demo.story import QUESTION, fill

    count = fill(args.namespace, timezone.now())
    print(f"Stored {count} made-up memories in the namespace {args.namespace}.")
    print("See them in the Backoffice, at /admin/ on the running server, or ask for one:")
    print(f"  remem recall --namespace '{args.namespace}' \"{QUESTION}\"")
    print("To remove them, erase the namespace and its two end users in the Backoffice.")
