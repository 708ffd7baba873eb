"""`remem context`."""

import argparse
import sys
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
        "context",
        help="print what an agent should know, for its prompt",
        description="Print the memories that bear on a request, or with none the notes and the"
        " latest work. With nothing to say, it prints nothing.",
    )
    parser.add_argument("query", metavar="REQUEST", nargs="*")
    add_field(parser, "--max-tokens", "for the whole text (default: 1000)", metavar="N", type=int)
    add_field(parser, "--max-bytes", "a second bound on it", metavar="N", type=int)
    add_field(parser, "--thread-id", "the conversation in progress", metavar="ID")
    add_field(parser, "--last", "how many of its messages to leave out (10)", metavar="N", type=int)
    add_field(parser, "--session", "give each memory once under this name", metavar="ID")
    add_field(parser, "--start-over", "forget what the session was given", action="store_true")
    add_filters(parser)
    add_field(parser, "--as-of", "what was true then", metavar="TIME")
    add_field(parser, "--timezone", "for its dates, such as Europe/Oslo", metavar="ZONE")
    add_scope_option(parser)
    output.add_json_option(parser)
    add_server_options(parser)
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> None:
    body = {**fields_given(args), "query": " ".join(args.query)}
    answer = connect(args).post("memories/context", body)
    if args.json:
        output.print_json(answer)
        return
    if answer.get("degraded"):
        output.note("warning: The embedder or the reranker is down, so results are rougher.")
    if text := answer["text"]:
        print(output.inert(text) if sys.stdout.isatty() else text)
