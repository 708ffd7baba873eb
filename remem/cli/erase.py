"""`remem erase`."""

import argparse
from typing import Any

from remem.cli import output
from remem.cli.remote import (
    add_field,
    add_filters,
    add_scope_option,
    add_server_options,
    connect,
    fields_given,
)


def register(subparsers: Any) -> None:
    parser = subparsers.add_parser(
        "erase",
        help="erase for good the memories that match",
        description="Erase for good the memories that pass all of the filters, in every state."
        " Without --namespace it covers only your own. Without --yes it only counts them.",
    )
    add_filters(parser)
    add_field(parser, "--thread-id", "only in this conversation", metavar="ID")
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--yes", action="store_true", help="erase them; this can't be undone")
    mode.add_argument("--dry-run", action="store_true", help="only count them (the default)")
    add_scope_option(parser)
    output.add_json_option(parser)
    add_server_options(parser)
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> None:
    answer = connect(args).post("memories/erase", {**fields_given(args), "dry_run": not args.yes})
    memories = output.counted(answer["count"])
    if args.json:
        output.print_json(answer)
    elif args.yes:
        print(f"Erased {memories}.")
    else:
        print(f"Would erase {memories}." + " Add --yes to do it." * bool(answer["count"]))
