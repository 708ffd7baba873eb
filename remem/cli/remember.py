"""`remem remember`."""

import argparse
import json
import sys
from typing import Any

from memories import limits
from remem.cli import output
from remem.cli.remote import add_field, add_scope_option, add_server_options, connect, fields_given
from remem.errors import Failure


def register(subparsers: Any) -> None:
    parser = subparsers.add_parser(
        "remember", help="store a memory", description="Store a memory on a running server."
    )
    parser.add_argument("content", metavar="TEXT", nargs="+", help="or - for standard input")
    add_field(
        parser,
        "--type",
        "episodic (default) goes to your own namespace, semantic to the shared one, local",
        dest="memory_type",
        choices=["episodic", "semantic"],
    )
    add_field(parser, "--namespace", "who can see it", metavar="NAME")
    add_field(parser, "--tag", "repeatable", dest="tags", metavar="TAG", action="append")
    add_field(parser, "--key", "a slot such as home-city, whose earlier value it supersedes")
    add_field(parser, "--supersedes", "the memory that it replaces", metavar="ID")
    add_field(parser, "--salience", "how much it matters", metavar="0..1", type=float)
    add_field(parser, "--decay-factor", "decay of importance a day", metavar="RATE", type=float)
    add_field(parser, "--ttl", "make it short-term, and expire it", metavar="SECONDS", type=int)
    add_field(parser, "--pinned", "exempt it from decay, expiry and prune", action="store_true")
    add_field(parser, "--source", "where it came from", metavar="TEXT")
    add_field(parser, "--source-id", "a memory that it annotates", metavar="ID")
    add_field(parser, "--author", "who said it", metavar="NAME")
    add_field(parser, "--thread-id", "its conversation", metavar="ID")
    add_field(parser, "--created-at", "when it happened, such as 2026-03-01", metavar="TIME")
    add_field(parser, "--properties", "an object of your own", metavar="JSON", type=json.loads)
    add_scope_option(parser)
    output.add_json_option(parser)
    add_server_options(parser)
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> None:
    content = _standard_input() if args.content == ["-"] else " ".join(args.content)
    memory = connect(args).post("memories/remember", {**fields_given(args), "content": content})
    if args.json:
        output.print_json(memory)
    else:
        print(output.plain(f"Remembered {memory['id']} in {memory['namespace']}."))
        for each in memory.get("replaced", ()):
            print(output.plain(f"It replaces {each['id'][:8]}: {each['content']}"))


def _standard_input() -> str:
    # Enough to be refused as too long, without reading an endless stream.
    data = sys.stdin.buffer.read(2 * limits.CONTENT_BYTES)
    if len(data) == 2 * limits.CONTENT_BYTES:
        raise Failure(f"content: Must have at most {limits.CONTENT_BYTES:,} bytes.")
    try:
        return data.decode("utf-8-sig").rstrip("\r\n")
    except UnicodeDecodeError:
        raise Failure("Standard input is not UTF-8 text.") from None
